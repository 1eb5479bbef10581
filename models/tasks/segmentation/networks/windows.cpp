#include "models/tasks/segmentation/networks/windows.h"

#include <algorithm>

#include <ATen/ATen.h>

namespace keel::segmentation {
namespace {

// The last window moves back to end with the image.
std::vector<std::int64_t> window_starts(std::int64_t side, std::int64_t size, std::int64_t stride) {
  const std::int64_t last = std::max<std::int64_t>(side - size, 0);
  std::vector<std::int64_t> starts;
  for (std::int64_t start = 0; start < last; start += stride) starts.push_back(start);
  starts.push_back(last);
  return starts;
}

}  // namespace

Windows::Windows(const Options& options) {
  if (options.one_of("mode", {"whole", "slide"}) == "whole") {
    options.inapplicable({"crop_size", "stride"});
    return;
  }
  const auto pair = [&](std::string_view key) {
    if (!options.has(key)) options.fail_missing(key);
    return options.tuple<std::int64_t>(key, {0, 0}, {1, 16384});
  };
  size_ = pair("crop_size");
  stride_ = pair("stride");
  if (stride_[0] > size_[0] || stride_[1] > size_[1]) {
    options.fail("stride", "is more than crop_size, so some pixels would be in no window");
  }
}

std::vector<std::int64_t> Windows::view_of(at::IntArrayRef size) const {
  if (size_.empty()) return size.vec();
  return {std::min(size[0], size_[0]), std::min(size[1], size_[1])};
}

at::Tensor Windows::sweep(const at::Tensor& images, const Network& network) const {
  if (size_.empty()) return network(images);
  const std::int64_t height = images.size(2);
  const std::int64_t width = images.size(3);
  at::Tensor sums;
  at::Tensor counts;
  for (const std::int64_t top : window_starts(height, size_[0], stride_[0])) {
    for (const std::int64_t left : window_starts(width, size_[1], stride_[1])) {
      const auto window = [&](const at::Tensor& maps) {
        return maps.slice(2, top, top + size_[0]).slice(3, left, left + size_[1]);
      };
      const at::Tensor logits = network(window(images));
      if (!sums.defined()) {
        sums =
            logits.new_zeros({logits.size(0), height, width, logits.size(1)}).permute({0, 3, 1, 2});
        counts = logits.new_zeros({1, 1, height, width});
      }
      window(sums) += logits;
      window(counts) += 1;
    }
  }
  return sums.div_(counts);
}

}  // namespace keel::segmentation
