#include "models/ops/resize/resample.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/operator.h"
#include "models/ops/resize/resample_kernel.h"
#include "runtime/model/tracing.h"

namespace keel {
namespace {

using kernels::Axis;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor run_resample(const at::Tensor& source, std::int64_t dimension, std::int64_t size,
                        std::int64_t rule, bool backward) {
  std::vector<std::int64_t> shape = source.sizes().vec();
  const std::int64_t length = std::exchange(shape[dimension], size);
  at::Tensor target = source.new_empty(shape);
  const Axis axis{static_cast<Axis::Rule>(rule), backward ? size : length,
                  backward ? length : size};
  kernels::resample(source.device(), {source.scalar_type(), axis, backward,
                                      c10::multiply_integers(source.sizes().slice(0, dimension)),
                                      c10::multiply_integers(source.sizes().slice(dimension + 1)),
                                      source.const_data_ptr(), target.data_ptr()});
  return target;
}

const auto& resample_operator() {
  static const Operator run("resample", run_resample);
  return run;
}

struct ResampleAxis : torch::autograd::Function<ResampleAxis> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            std::int64_t dimension, std::int64_t size, std::int64_t rule) {
    context->saved_data["way_back"] = std::vector{dimension, input.size(dimension), rule};
    return resample_operator()(input.contiguous(), dimension, size, rule, false);
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const auto way = context->saved_data["way_back"].toIntVector();
    return {resample_operator()(outputs[0].contiguous(), way[0], way[1], way[2], true), {}, {}, {}};
  }
};

// The pass along the height has the longer runs of memory, so it gets the larger tensor.
at::Tensor resample_maps(const at::Tensor& maps, at::IntArrayRef size, Axis::Rule rule) {
  at::Tensor pixels = maps.permute({0, 2, 3, 1});
  for (const int axis : size[0] > maps.size(2) ? std::array{2, 1} : std::array{1, 2}) {
    pixels = resample_axis(pixels, axis, size[axis - 1], rule);
  }
  return pixels.permute({0, 3, 1, 2});
}

// ATen's gradients add with atomics on a GPU, where they cannot repeat bit for bit.
bool takes_own_kernel(const at::Tensor& maps, bool tuned) {
  return tuned || (!maps.is_cpu() && at::globalContext().deterministicAlgorithms());
}

}  // namespace

at::Tensor resample_axis(const at::Tensor& input, std::int64_t dimension, std::int64_t size,
                         Axis::Rule rule) {
  TORCH_CHECK(size > 0 && input.size(dimension) > 0, "an empty map cannot be resized");
  if (input.size(dimension) == size) return input;
  return ResampleAxis::apply(input, dimension, size, static_cast<std::int64_t>(rule));
}

at::Tensor resize_bilinear(const at::Tensor& maps, at::IntArrayRef size, bool align_corners,
                           bool tuned) {
  return takes_own_kernel(maps, tuned) ? resample_maps(maps, size, linear_rule(align_corners))
                                       : at::upsample_bilinear2d(maps, size, align_corners);
}

// Autocast would resize in float32 on a GPU, though copying pixels loses nothing.
at::Tensor resize_nearest(const at::Tensor& maps, at::IntArrayRef size) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  return map_size(maps) == size && !is_traced() ? maps : at::upsample_nearest2d(maps, size);
}

at::Tensor adaptive_average_pool(const at::Tensor& maps, at::IntArrayRef size, bool tuned) {
  return takes_own_kernel(maps, tuned) ? resample_maps(maps, size, Axis::Rule::average)
                                       : at::adaptive_avg_pool2d(maps, size);
}

}  // namespace keel
