#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>

#include <ATen/core/Tensor.h>

namespace keel {

/// Keeps decoded images until it is full, and never evicts one. Epochs visit every image once, in a
/// new order, so no eviction rule would give more hits.
class ImageCache {
 public:
  explicit ImageCache(std::uintmax_t bytes) : room_(bytes) {}

  /// Any thread may call `find` and `offer`. `find` gives an undefined tensor for an image that is
  /// not kept.
  at::Tensor find(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const auto found = images_.find(path);
    return found == images_.end() ? at::Tensor() : found->second;
  }

  void offer(const std::string& path, const at::Tensor& image) {
    const std::scoped_lock lock(mutex_);
    if (image.nbytes() <= room_ && images_.try_emplace(path, image).second) room_ -= image.nbytes();
  }

 private:
  std::mutex mutex_;
  std::uintmax_t room_;
  std::unordered_map<std::string, at::Tensor> images_;
};

}  // namespace keel
