#include "models/ops/random/dropout.h"

#include <mutex>

#include <ATen/ATen.h>

#include "models/ops/operator.h"
#include "models/ops/random/masks_kernel.h"
#include "models/ops/random/priorities.h"
#include "runtime/device/graph.h"
#include "runtime/device/transfer.h"

namespace keel {
namespace {

at::Tensor run_masking(const at::Tensor& key, at::IntArrayRef shape, double probability) {
  at::Tensor kept = key.new_empty(shape, at::kBool);
  kernels::draw_mask(key.device(),
                     {key.const_data_ptr<std::int64_t>(), static_cast<float>(probability),
                      kept.numel(), kept.data_ptr<bool>()});
  return kept;
}

at::Tensor drop(const at::Tensor& input, at::IntArrayRef shape, double probability, RandomKey key) {
  static const Operator draw("draw_mask", run_masking);
  if (probability == 0) return input;
  if (!input.is_cpu()) {
    // A model's first mask may be too small for the kernel's trial to tell anything.
    static std::once_flag tried;
    std::call_once(tried,
                   [&] { draw(upload(at::ones({1}, at::kLong), input.device()), {5000}, 0.5); });
  }
  return input * draw(GraphSources::key_on(input.device(), key), shape, probability) /
         (1 - probability);
}

}  // namespace

at::Tensor dropout(const at::Tensor& input, double probability, RandomKey key) {
  return drop(input, input.sizes(), probability, key);
}

at::Tensor dropout_in_parallel(const at::Tensor& input, double probability, RandomKey key) {
  if (probability == 0) return input;
  const auto least = static_cast<std::int64_t>(probability * kPriorityCount);
  return (input * draw_priorities(input, key).ge(least)).div_(1 - probability);
}

at::Tensor drop_channels(const at::Tensor& input, double probability, RandomKey key) {
  return input * dropout(input.new_ones({input.size(0), input.size(1), 1, 1}), probability, key);
}

at::Tensor drop_path(const at::Tensor& input, double probability, RandomKey key) {
  std::vector<std::int64_t> shape(input.dim(), 1);
  shape[0] = input.size(0);
  return drop(input, shape, probability, key);
}

}  // namespace keel
