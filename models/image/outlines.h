// Objects that are given as polygons.
#pragma once

#include <vector>

#include "models/image/run_mask.h"

namespace keel {

/// The corners of one polygon. The last is joined to the first.
using Outline = std::vector<Point>;
/// One object: the union of its polygons.
using Outlines = std::vector<Outline>;

/// The object's pixels in an image of `size`. They are the ones that pycocotools fills.
RunMask fill_outlines(const Outlines& outlines, Size size);

/// The part of the polygon that is in an image of `size`, which has no corners if there is none.
Outline clip_outline(Outline outline, Size size);

/// The top left and bottom right of the smallest box around the corners. Both are (0, 0) if there
/// are no corners.
std::pair<Point, Point> outline_bounds(const Outlines& outlines);

}  // namespace keel
