#include "models/nn/branches.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/ops/random/dropout.h"
#include "models/ops/tokens/tokens.h"

namespace keel {

DepthRates::DepthRates(const Options& network, double fallback, std::int64_t blocks)
    : step_(network.get_or("drop_path_rate", fallback, kDropRate) /
            static_cast<double>(std::max(blocks - 1, 1L))) {}

at::Tensor add_branch(const at::Tensor& input, const Branch& branch,
                      const ForwardContext& context) {
  at::Tensor kept;
  if (branch.layer.is_training() && branch.drop_path_rate > 0) {
    std::vector<std::int64_t> shape(input.dim(), 1);
    shape[0] = input.size(0);
    kept = drop_path(input.new_ones(shape), branch.drop_path_rate,
                     context.key.fold(branch.layer.path()));
  }
  return scaled_sum({input, branch.output, kept, branch.scale}, context.compute);
}

at::Tensor drop_in(const Layer& layer, const at::Tensor& values, double rate,
                   const ForwardContext& context) {
  if (!layer.is_training() || rate == 0) return values;
  return dropout_in_parallel(values, rate, context.key.fold(layer.path()));
}

}  // namespace keel
