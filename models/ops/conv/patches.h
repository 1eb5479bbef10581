#pragma once

#include <cstdint>
#include <vector>

#include "models/ops/conv/weight_gradient_simd.h"

namespace keel::weight_gradient_simd {

/// Values that lie side by side both in the input and in a patch.
struct Run {
  std::int64_t from;
  std::int32_t column;
  std::int32_t count;
};

/// Where the operands of up to `kChunk` pixels are, as offsets in the input and in the gradient.
struct Chunk {
  struct Pixel {
    std::int64_t gradient;
    /// Where its runs end in `runs`.
    std::int32_t runs_end;
    /// Whether the runs leave gaps, where the patch is over the padding.
    bool has_gaps;
  };

  std::vector<Pixel> pixels;
  std::vector<Run> runs;
};

/// Goes through a block's pixels, and finds their patches' columns in the input.
class PatchFinder {
 public:
  /// Unless `keeps_all`, it leaves out the pixels that see only padding in those columns.
  PatchFinder(const Convolution& convolution, const Block& block, bool keeps_all);

  /// At the end, the chunk has no pixels.
  void find_next(Chunk& chunk);

 private:
  /// The block's columns that belong to one row of the kernel, or to one tap if it is dilated.
  struct Segment {
    Convolution::Triple offset;
    /// Counted from the first tap's first channel.
    Span values;
    std::int64_t column;
  };

  void advance();

  const Convolution& convolution_;
  Block block_;
  bool keeps_all_;
  std::vector<Segment> segments_;
  std::int64_t pixel_;
  std::int64_t clip_;
  Convolution::Triple place_{};
};

}  // namespace keel::weight_gradient_simd
