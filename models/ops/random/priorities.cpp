#include "models/ops/random/priorities.h"

#include <ATen/ATen.h>

#include "models/ops/operator.h"
#include "models/ops/random/priorities_kernel.h"
#include "runtime/device/graph.h"

namespace keel {
namespace {

at::Tensor run_drawing(const at::Tensor& key, at::IntArrayRef shape) {
  at::Tensor priorities = key.new_empty(shape, at::kInt);
  kernels::draw_priorities(key.device(), key.const_data_ptr<std::int64_t>(), priorities.numel(),
                           priorities.data_ptr<std::int32_t>());
  return priorities;
}

}  // namespace

at::Tensor draw_priorities(const at::Tensor& like, RandomKey key) {
  static const Operator run("draw_priorities", run_drawing);
  return run(GraphSources::key_on(like.device(), key), like.sizes());
}

}  // namespace keel
