#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runtime/config/options.h"

namespace keel::segmentation {

/// A model's `test_cfg`: whether it sees an image whole, or through a sliding window.
class Windows {
 public:
  using Network = std::function<at::Tensor(const at::Tensor&)>;

  explicit Windows(const Options& options);

  /// The height and width of the network's input, for an image of `size`.
  std::vector<std::int64_t> view_of(at::IntArrayRef size) const;

  /// A window's height and width, and its strides. Both are empty for whole images.
  const std::vector<std::int64_t>& size() const { return size_; }
  const std::vector<std::int64_t>& stride() const { return stride_; }

  /// The logits of [N, C, H, W] images, averaged where windows overlap. `network` must give logits
  /// in the size of its input.
  at::Tensor sweep(const at::Tensor& images, const Network& network) const;

 private:
  std::vector<std::int64_t> size_;
  std::vector<std::int64_t> stride_;
};

}  // namespace keel::segmentation
