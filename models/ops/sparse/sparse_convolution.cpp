#include "models/ops/sparse/sparse_convolution.h"

#include <algorithm>
#include <functional>

#include <ATen/ATen.h>
#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Calls `visit` with the number, the input rows and the output rows of each tap that has any.
void for_each_tap(const IndexPairs& pairs, const auto& visit) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const auto counts = pairs.counts.accessor<std::int64_t, 1>();
  for (std::int64_t tap = 0, first = 0; tap + 2 < counts.size(0); ++tap) {
    const at::Tensor rows = pairs.rows.narrow(1, first, counts[tap + 2]);
    if (rows.numel() > 0) visit(tap, rows[0], rows[1]);
    first += rows.size(1);
  }
}

// index_add_ for `places` that are all different. On the CPU, ATen's sorts them first, in case some
// repeat.
void add_rows(const at::Tensor& target, const at::Tensor& places, const at::Tensor& rows) {
  if (!target.is_cpu()) {
    target.index_add_(0, places, rows);
    return;
  }
  const std::int64_t width = target.size(1);
  const auto* place = places.const_data_ptr<std::int64_t>();
  AT_DISPATCH_FLOATING_TYPES(target.scalar_type(), "add_rows", [&] {
    const auto* from = rows.const_data_ptr<scalar_t>();
    auto* to = target.data_ptr<scalar_t>();
    at::parallel_for(0, rows.size(0), 65536 / width, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        TORCH_CHECK(place[i] >= 0 && place[i] < target.size(0), "an index pair is out of range");
        scalar_t* sum = to + place[i] * width;
        std::transform(sum, sum + width, from + i * width, sum, std::plus());
      }
    });
  });
}

// Autograd would keep every tap's gathered rows. This keeps the input, and gathers again.
struct SparseConvolution : torch::autograd::Function<SparseConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& features,
                            const at::Tensor& taps, const IndexPairs& pairs) {
    context->save_for_backward({features, taps, pairs.rows, pairs.counts});
    at::Tensor output = features.new_zeros({pairs.counts[1].item<std::int64_t>(), taps.size(2)});
    for_each_tap(pairs, [&](std::int64_t tap, const at::Tensor& from, const at::Tensor& to) {
      add_rows(output, to, features.index_select(0, from).mm(taps[tap]));
    });
    return output;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& features = saved[0];
    const at::Tensor& taps = saved[1];
    const at::Tensor gradient = outputs[0].contiguous();
    const at::Tensor of_features =
        context->needs_input_grad(0) ? at::zeros_like(features) : at::Tensor();
    const at::Tensor of_taps = at::zeros_like(taps);
    for_each_tap({saved[2], saved[3]},
                 [&](std::int64_t tap, const at::Tensor& from, const at::Tensor& to) {
                   const at::Tensor arriving = gradient.index_select(0, to);
                   of_taps[tap].addmm_(features.index_select(0, from).t(), arriving);
                   if (!of_features.defined()) return;
                   add_rows(of_features, from, arriving.mm(taps[tap].t()));
                 });
    return {of_features, of_taps, {}};
  }
};

}  // namespace

at::Tensor sparse_convolution(const at::Tensor& features, const at::Tensor& weight,
                              const IndexPairs& pairs) {
  const at::Tensor taps = weight.flatten(0, 2).contiguous();
  TORCH_CHECK(pairs.counts.numel() == 2 + taps.size(0) &&
                  pairs.counts[0].item<std::int64_t>() == features.size(0),
              "the index pairs are not those of ", features.sizes(), " and ", weight.sizes());
  return SparseConvolution::apply(features.to(weight.dtype()).contiguous(), taps, pairs);
}

}  // namespace keel
