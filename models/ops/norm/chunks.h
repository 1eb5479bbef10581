#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "models/ops/norm/fused_norm_simd.h"
#include "runtime/core/timeline.h"

namespace keel {

/// A channels-last tensor as a matrix with a row for each pixel, cut into chunks by its shape
/// alone. No chunk lies in two segments. A visitor gets a chunk, and its segment's offset in the
/// arrays that have a value for each channel of each segment.
class Chunks {
 public:
  Chunks(const at::Tensor& x, std::int64_t segments)
      : channels_(x.size(1)),
        segments_(segments),
        rows_(x.numel() / channels_ / segments),
        rows_per_chunk_(std::max<std::int64_t>(32, 65536 / channels_)),
        per_segment_(divide_up(rows_, rows_per_chunk_)),
        bf16_(x.scalar_type() == at::kBFloat16) {}

  double rows() const { return static_cast<double>(rows_); }

  /// The first pass: two means for each channel of each segment, summed in float32 only within a
  /// chunk.
  std::array<std::vector<double>, 2> means(const auto& add_sums) const {
    const std::int64_t count = segments_ * per_segment_;
    const at::Tensor partial = at::empty({count, 2 * channels_}, at::kFloat);
    auto* sums = partial.data_ptr<float>();
    at::parallel_for(0, count, 1, [&](std::int64_t begin, std::int64_t end) {
      std::fill(sums + begin * 2 * channels_, sums + end * 2 * channels_, 0.0F);
      for (std::int64_t i = begin; i < end; ++i)
        add_sums(chunk(i), offset(i), sums + i * 2 * channels_);
    });
    std::array<std::vector<double>, 2> totals;
    totals.fill(std::vector<double>(segments_ * channels_));
    for (std::int64_t i = 0; i < count; ++i) {
      for (std::vector<double>& total : totals) {
        for (double& value : std::span(total).subspan(offset(i), channels_)) value += *sums++;
      }
    }
    for (std::vector<double>& total : totals) {
      for (double& value : total) value /= rows();
    }
    return totals;
  }

  /// The second pass runs backwards, to start on what the first left in the cache.
  void for_each(const auto& visit) const {
    at::parallel_for(0, segments_ * per_segment_, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = end - 1; i >= begin; --i) visit(chunk(i), offset(i));
    });
  }

 private:
  std::int64_t offset(std::int64_t i) const { return i / per_segment_ * channels_; }

  fused_norm_simd::Rows chunk(std::int64_t i) const {
    const auto [segment, place] = std::div(i, per_segment_);
    const std::int64_t begin = segment * rows_ + place * rows_per_chunk_;
    return {begin, std::min(begin + rows_per_chunk_, (segment + 1) * rows_), channels_, bf16_};
  }

  std::int64_t channels_;
  std::int64_t segments_;
  std::int64_t rows_;  // In each segment.
  std::int64_t rows_per_chunk_;
  std::int64_t per_segment_;
  bool bf16_;
};

}  // namespace keel
