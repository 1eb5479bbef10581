#include "models/nn/branches.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/ops/random/dropout.h"

namespace keel {

DepthRates::DepthRates(const Options& network, double fallback, std::int64_t blocks)
    : step_(network.get_or("drop_path_rate", fallback, kDropRate) /
            static_cast<double>(std::max(blocks - 1, 1L))) {}

// A branch is dropped through its scale, which is much the smaller tensor.
at::Tensor add_branch(const at::Tensor& input, const Branch& branch,
                      const ForwardContext& context) {
  at::Tensor scale = branch.scale;
  if (branch.layer.is_training() && branch.drop_path_rate > 0) {
    std::vector<std::int64_t> shape(input.dim(), 1);
    shape[0] = input.size(0);
    const at::Tensor kept = drop_path(input.new_ones(shape), branch.drop_path_rate,
                                      context.key.fold(branch.layer.path()));
    scale = scale.defined() ? scale * kept : kept;
  }
  return scale.defined() ? at::addcmul(input, branch.output, scale) : input + branch.output;
}

at::Tensor drop_in(const Layer& layer, const at::Tensor& values, double rate,
                   const ForwardContext& context) {
  if (!layer.is_training() || rate == 0) return values;
  return dropout_in_parallel(values, rate, context.key.fold(layer.path()));
}

}  // namespace keel
