#include "models/ops/dropout.h"

#include <ATen/ATen.h>

#include "runtime/device/transfer.h"
#include "runtime/model/layer.h"

namespace keel {
namespace {

// The mask is drawn on the host, so that it is the same on every device.
at::Tensor drop(const at::Tensor& input, at::IntArrayRef shape, double probability, RandomKey key) {
  const at::Tensor kept = at::rand(shape, make_generator(key), at::kFloat) >= probability;
  return input * upload(kept, input.device()) / (1 - probability);
}

}  // namespace

at::Tensor dropout(const at::Tensor& input, double probability, RandomKey key) {
  return drop(input, input.sizes(), probability, key);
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
