#pragma once

#include <algorithm>

#include <c10/macros/Macros.h>

namespace keel::kernels {

/// An edge of a polygon, as COCO draws it: on a grid five times as fine as the pixels. In each
/// column that the edge crosses, the pixels from `row_at` on change between outside and inside.
class PolygonEdge {
 public:
  C10_HOST_DEVICE PolygonEdge(double from_x, double from_y, double to_x, double to_y)
      : x_(fine(from_x)), y_(fine(from_y)), across_(fine(to_x) - x_), down_(fine(to_y) - y_) {
    if ((is_flat() ? across_ : down_) >= 0) return;
    x_ += across_;
    y_ += down_;
    across_ = -across_;
    down_ = -down_;
  }

  /// The columns that it crosses. They are never negative.
  C10_HOST_DEVICE int first_column() const { return pixel(std::min(x_, x_ + across_)); }
  C10_HOST_DEVICE int end_column() const { return pixel(std::max(x_, x_ + across_)); }

  C10_HOST_DEVICE int row_at(int column) const {
    const int middle = kFineness * column + kFineness / 2;
    if (is_flat()) {
      const double slope = static_cast<double>(down_) / across_;
      return pixel(std::min(along(y_, slope, middle - x_), along(y_, slope, middle + 1 - x_)));
    }
    // The last step down the edge that is still on its starting side of the column's middle.
    const double slope = static_cast<double>(across_) / down_;
    int before = 0;
    for (int after = down_; after - before > 1;) {
      const int step = before + (after - before) / 2;
      ((along(x_, slope, step) > middle) == (across_ > 0) ? after : before) = step;
    }
    return pixel(y_ + before);
  }

 private:
  static constexpr int kFineness = 5;

  // The comparison also turns NaN into a place that is in range.
  C10_HOST_DEVICE static int fine(double place) {
    constexpr double kFarthest = 1e8;
    if (!(place < kFarthest)) place = kFarthest;
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): pycocotools rounds negative places like this.
    return static_cast<int>(kFineness * (place > -kFarthest ? place : -kFarthest) + 0.5);
  }
  // The first pixel whose middle is at that fine place or past it.
  C10_HOST_DEVICE static int pixel(int place) {
    return place <= 0 ? 0 : (place + kFineness / 2) / kFineness;
  }
  // The rounding is COCO's, which differs from the nearest whole number only outside the image.
  C10_HOST_DEVICE static int along(int start, double slope, int steps) {
    const double place = start + slope * steps + 0.5;
    return static_cast<int>(place);
  }
  C10_HOST_DEVICE bool is_flat() const {
    return std::max(across_, -across_) >= std::max(down_, -down_);
  }

  int x_;
  int y_;
  int across_;
  int down_;
};

}  // namespace keel::kernels
