#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/image/image.h"

namespace keel {

/// The pixels of one column, from `top` up to but not including `bottom`.
struct PixelRun {
  std::int32_t column;
  std::int32_t top;
  std::int32_t bottom;

  bool operator==(const PixelRun&) const = default;
};

/// The pixels of one object, as runs down the columns. Its memory grows with the object's width,
/// and not with the image's area. The runs are sorted, and no two touch.
class RunMask {
 public:
  /// The pixels of a [H, W] tensor of bytes or bools that are not 0. Its corner is at that place.
  static RunMask of_bitmap(const at::Tensor& bitmap, std::int64_t top = 0, std::int64_t left = 0);
  static RunMask of_box(const Box& box);

  /// Adds a run that starts no earlier than the last one. It may be empty.
  void add(std::int64_t column, std::int64_t top, std::int64_t bottom);

  const std::vector<PixelRun>& runs() const { return runs_; }
  bool empty() const { return runs_.empty(); }
  std::int64_t area() const;
  /// The smallest box that holds it, which is all zeros for an empty mask.
  Box bounds() const;
  /// The mean column and row of its pixels, which is (0, 0) for an empty mask.
  Point centre() const;
  /// [H, W] bytes: the part in `window`, as 0 and 1.
  at::Tensor bitmap(const Box& window) const;

  std::int64_t shared_area(const RunMask& other) const;
  RunMask united(const RunMask& other) const;
  RunMask without(const RunMask& other) const;

  /// Moves it, and cuts it to an image of `size`.
  RunMask shifted(std::int64_t down, std::int64_t right, Size size) const;
  RunMask flipped(bool horizontal, bool vertical, Size size) const;
  /// The mask whose rows and columns repeat these ones of this mask. Neither list may fall.
  RunMask resampled(std::span<const std::int64_t> rows,
                    std::span<const std::int64_t> columns) const;

  bool operator==(const RunMask&) const = default;

 private:
  std::vector<PixelRun> runs_;
};

}  // namespace keel
