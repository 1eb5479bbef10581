#include "models/ops/resize/deformable.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/operator.h"
#include "models/ops/resize/deformable_kernel.h"
#include "runtime/model/tracing.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

kernels::DeformableSampling describe_sampling(const at::Tensor& values, at::IntArrayRef sizes,
                                              const at::Tensor& places, const at::Tensor& weights,
                                              const at::Tensor& mixed) {
  kernels::DeformableSampling task{{},
                                   static_cast<int>(weights.size(3)),
                                   values.scalar_type(),
                                   values.size(0),
                                   values.size(1),
                                   weights.size(1),
                                   values.size(2),
                                   weights.size(4),
                                   values.size(3),
                                   values.const_data_ptr(),
                                   places.const_data_ptr(),
                                   weights.const_data_ptr(),
                                   mixed.data_ptr()};
  std::int64_t first = 0;
  for (std::size_t i = 0; i < sizes.size(); i += 2) {
    task.levels.at(i / 2) = {static_cast<int>(sizes[i]), static_cast<int>(sizes[i + 1]), first};
    first += sizes[i] * sizes[i + 1];
  }
  TORCH_CHECK(first == task.pixels, "maps of ", sizes, " are not values of ", values.sizes());
  return task;
}

at::Tensor run_deformable_sampling(const at::Tensor& values, at::IntArrayRef sizes,
                                   const at::Tensor& places, const at::Tensor& weights) {
  at::Tensor mixed =
      values.new_empty({values.size(0), weights.size(1), values.size(2), values.size(3)});
  kernels::sample_deformably(values.device(),
                             describe_sampling(values, sizes, places, weights, mixed));
  return mixed;
}

std::vector<at::Tensor> run_deformable_spreading(const at::Tensor& values, at::IntArrayRef sizes,
                                                 const at::Tensor& places,
                                                 const at::Tensor& weights,
                                                 const at::Tensor& gradient, bool is_ordered) {
  std::vector gradients{at::zeros_like(values), at::empty_like(places), at::empty_like(weights)};
  kernels::spread_deformably(
      values.device(),
      {describe_sampling(values, sizes, places, weights, gradient), gradients[0].data_ptr(),
       gradients[1].data_ptr(), gradients[2].data_ptr(), is_ordered});
  return gradients;
}

struct DeformableSampling : torch::autograd::Function<DeformableSampling> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& values,
                            const at::Tensor& places, const at::Tensor& weights,
                            const std::vector<std::int64_t>& sizes) {
    static const Operator run("sample_deformably", run_deformable_sampling);
    context->save_for_backward({values, places, weights});
    context->saved_data["sizes"] = sizes;
    return run(values, sizes, places, weights);
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    static const Operator run("spread_deformably", run_deformable_spreading);
    const variable_list saved = context->get_saved_variables();
    variable_list gradients =
        run(saved[0], context->saved_data["sizes"].toIntVector(), saved[1], saved[2],
            outputs[0].contiguous(), at::globalContext().deterministicAlgorithms());
    gradients.emplace_back();
    return gradients;
  }
};

// The same with ATen's operators, which an exported file can hold.
at::Tensor sample_on_grids(const at::Tensor& values, at::IntArrayRef sizes,
                           const at::Tensor& places, const at::Tensor& weights) {
  const auto by_head = [](const at::Tensor& all, std::int64_t level) {
    return all.select(3, level).transpose(1, 2).flatten(0, 1);
  };
  at::Tensor sum;
  for (std::int64_t level = 0, first = 0; level < places.size(3); ++level) {
    const at::IntArrayRef size = sizes.slice(2 * level, 2);
    const at::Tensor map = values.narrow(1, first, size[0] * size[1])
                               .permute({0, 2, 3, 1})
                               .flatten(0, 1)
                               .unflatten(2, size);
    first += size[0] * size[1];
    const at::Tensor grid = (by_head(places, level) * 2 + 1) / at::tensor({size[1], size[0]}) - 1;
    const at::Tensor own = (at::grid_sampler(map, grid, 0, 0, /*align_corners=*/false) *
                            by_head(weights, level).unsqueeze(1))
                               .sum(3);
    sum = sum.defined() ? sum + own : own;
  }
  return sum.unflatten(0, {-1, values.size(2)}).permute({0, 3, 1, 2}).contiguous();
}

}  // namespace

at::Tensor sample_deformably(const at::Tensor& values, at::IntArrayRef sizes,
                             const at::Tensor& places, const at::Tensor& weights) {
  const c10::ScalarType dtype = places.scalar_type();
  TORCH_CHECK(values.dim() == 4 && places.dim() == 6 && places.size(5) == 2 &&
                  places.sizes().slice(0, 5) == weights.sizes() &&
                  places.size(0) == values.size(0) && places.size(2) == values.size(2) &&
                  2 * places.size(3) == std::ssize(sizes) &&
                  (dtype == at::kFloat || dtype == at::kDouble),
              "cannot sample values of ", values.sizes(), " at places of ", places.sizes());
  if (is_traced()) return sample_on_grids(values, sizes, places, weights);
  return DeformableSampling::apply(values.to(dtype).contiguous(), places.contiguous(),
                                   weights.to(dtype).contiguous(), sizes.vec());
}

}  // namespace keel
