#include "models/ops/priorities.h"

#include <bit>

#include <ATen/ATen.h>

#include "models/ops/kernels/priorities.h"
#include "models/ops/operator.h"

namespace keel {
namespace {

at::Tensor run_drawing(const at::Tensor& like, std::int64_t key) {
  at::Tensor priorities = like.new_empty(like.sizes(), at::kInt);
  kernels::draw_priorities(like.device(), std::bit_cast<std::uint64_t>(key), like.numel(),
                           priorities.data_ptr<std::int32_t>());
  return priorities;
}

}  // namespace

at::Tensor draw_priorities(const at::Tensor& like, RandomKey key) {
  static const Operator run("draw_priorities", run_drawing);
  return run(like.detach(), std::bit_cast<std::int64_t>(key.bits()));
}

}  // namespace keel
