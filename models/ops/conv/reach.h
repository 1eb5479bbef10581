// The geometry of a window that slides over each channel of channels-last clips.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>

#include "models/ops/conv/depthwise_simd.h"
#include "models/ops/conv/volumes.h"

namespace keel {

struct SlidingWindow {
  Triple stride;
  Triple padding;
  std::int64_t dilation = 1;
};

/// Which pixels of `from` each pixel of `to` reads, and through which taps of the kernel.
/// Backwards, `to` is the operation's input.
class Reach {
 public:
  Reach(const at::Tensor& from, const at::Tensor& to, const Triple& kernel,
        const SlidingWindow& window, bool backwards)
      : channels_(from.size(1)), clip_(from.numel() / from.size(0)), size_(volume_size(to)) {
    std::int64_t pixel_step = channels_;
    std::int64_t tap_step = 1;
    for (int axis = 2; axis >= 0; --axis) {
      const std::int64_t length = from.size(2 + axis);
      lines_[axis].resize(size_[axis]);
      for (std::int64_t out = 0; out < (backwards ? length : size_[axis]); ++out) {
        for (std::int64_t tap = 0; tap < kernel[axis]; ++tap) {
          const std::int64_t in =
              out * window.stride[axis] + tap * window.dilation - window.padding[axis];
          if (in < 0 || in >= (backwards ? size_[axis] : length)) continue;
          const auto [reader, read] = backwards ? std::pair{in, out} : std::pair{out, in};
          lines_[axis][reader].push_back({read * pixel_step, tap * tap_step});
        }
      }
      pixel_step *= length;
      tap_step *= kernel[axis];
    }
  }

  /// Calls `visit(offset, taps)` for each pixel of `to`.
  void for_each_pixel(std::int64_t clips, const auto& visit) const {
    at::parallel_for(0, clips * size_[0] * size_[1], 1, [&](std::int64_t begin, std::int64_t end) {
      std::vector<Tap> rows;
      std::vector<Tap> taps;
      std::int64_t offset = begin * size_[2] * channels_;
      for (std::int64_t line = begin; line < end; ++line) {
        const auto [frame, row] = std::div(line, size_[1]);
        combine(lines_[0][frame % size_[0]], lines_[1][row], frame / size_[0] * clip_, rows);
        for (const std::vector<Tap>& column : lines_[2]) {
          combine(rows, column, 0, taps);
          visit(std::exchange(offset, offset + channels_), taps);
        }
      }
    });
  }

 private:
  using Tap = depthwise_simd::Tap;

  static void combine(const std::vector<Tap>& outer, const std::vector<Tap>& inner,
                      std::int64_t start, std::vector<Tap>& all) {
    all.resize(outer.size() * inner.size());
    auto next = all.begin();
    for (const Tap& a : outer) {
      for (const Tap& b : inner) *next++ = {start + a.pixel + b.pixel, a.number + b.number};
    }
  }

  std::int64_t channels_;
  std::int64_t clip_;
  Triple size_;
  std::array<std::vector<std::vector<Tap>>, 3> lines_;
};

inline depthwise_simd::Maps maps_of(const at::Tensor& from, const at::Tensor& to) {
  return {from.const_data_ptr(), to.data_ptr(), from.size(1), from.scalar_type() == at::kBFloat16};
}

}  // namespace keel
