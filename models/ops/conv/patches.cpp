#include "models/ops/conv/patches.h"

#include <algorithm>

namespace keel::weight_gradient_simd {

PatchFinder::PatchFinder(const Convolution& convolution, const Block& block, bool keeps_all)
    : convolution_(convolution),
      block_(block),
      keeps_all_(keeps_all),
      pixel_(block.pixels.begin),
      clip_(pixel_) {
  for (int axis = 2; axis >= 0; --axis) {
    place_[axis] = clip_ % convolution.output[axis];
    clip_ /= convolution.output[axis];
  }
  const std::int64_t taps = convolution.dilation == 1 ? convolution.kernel[2] : 1;
  const std::int64_t length = taps * convolution.inputs;
  const auto [begin, end] = block.columns;
  for (std::int64_t first = begin / length * length; first < end; first += length) {
    Segment segment{
        {}, {std::max(begin - first, 0L), std::min(end - first, length)}, first - begin};
    std::int64_t tap = first / convolution.inputs;
    for (int axis = 2; axis >= 0; --axis) {
      segment.offset[axis] =
          tap % convolution.kernel[axis] * convolution.dilation - convolution.padding[axis];
      tap /= convolution.kernel[axis];
    }
    segments_.push_back(segment);
  }
}

void PatchFinder::advance() {
  ++pixel_;
  for (int axis = 2; axis >= 0; --axis) {
    if (++place_[axis] < convolution_.output[axis]) return;
    place_[axis] = 0;
  }
  ++clip_;
}

void PatchFinder::find_next(Chunk& chunk) {
  const auto [frames, height, width] = convolution_.input;
  const std::int64_t channels = convolution_.inputs;
  chunk.pixels.clear();
  chunk.runs.clear();
  for (; pixel_ < block_.pixels.end && std::ssize(chunk.pixels) < kChunk; advance()) {
    std::int64_t found = 0;
    for (const auto& [offset, values, column] : segments_) {
      const std::int64_t t = place_[0] * convolution_.stride[0] + offset[0];
      const std::int64_t y = place_[1] * convolution_.stride[1] + offset[1];
      const std::int64_t x = place_[2] * convolution_.stride[2] + offset[2];
      const std::int64_t begin = std::max(values.begin, -x * channels);
      const std::int64_t end = std::min(values.end, (width - x) * channels);
      if (t < 0 || t >= frames || y < 0 || y >= height || begin >= end) continue;
      const std::int64_t first = (((clip_ * frames + t) * height + y) * width + x) * channels;
      chunk.runs.emplace_back(first + begin, column + begin, end - begin);
      found += end - begin;
    }
    if (found == 0 && !keeps_all_) continue;
    chunk.pixels.emplace_back(pixel_ * convolution_.outputs + block_.rows.begin, chunk.runs.size(),
                              found < block_.columns.size());
  }
}

}  // namespace keel::weight_gradient_simd
