#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "models/image/outlines.h"

namespace keel::detection {

/// An object's mask in one of COCO's forms: polygons, or the run-length encoding of a whole image.
struct Segmentation {
  Outlines polygons{};
  /// The encoded image's size, and its counts in their compressed form. Empty for polygons.
  Size size{};
  std::string counts{};

  static Segmentation encoding(const RunMask& mask, Size size);
  /// From the lengths of the runs of 0 and of 1 in turn, down the columns.
  static Segmentation of_counts(std::span<const std::int64_t> counts, Size size);

  bool is_encoded() const { return !counts.empty(); }
  /// Why the counts are not those of an image of `size`, or nothing.
  std::string flaw_of_counts() const;
  /// Its pixels. Polygons are filled in an image of that size.
  RunMask mask(Size image) const;
};

}  // namespace keel::detection
