// Differentiable measures of boxes [..., 4], each (left, top, right, bottom). Shapes broadcast.
#pragma once

#include <ATen/ATen.h>

namespace keel {

inline at::Tensor top_left(const at::Tensor& boxes) { return boxes.narrow(-1, 0, 2); }
inline at::Tensor bottom_right(const at::Tensor& boxes) { return boxes.narrow(-1, 2, 2); }

/// [..., 2]: the widths and heights.
inline at::Tensor sides_of(const at::Tensor& boxes) {
  return bottom_right(boxes) - top_left(boxes);
}
inline at::Tensor centres_of(const at::Tensor& boxes) {
  return (top_left(boxes) + bottom_right(boxes)) * 0.5;
}

/// [..., 1]: the areas of rectangles with these `sides` [..., 2].
inline at::Tensor area_of(const at::Tensor& sides) {
  return sides.narrow(-1, 0, 1) * sides.narrow(-1, 1, 1);
}

/// [..., 1]: the area that two boxes have in common.
inline at::Tensor intersection_of(const at::Tensor& a, const at::Tensor& b) {
  return area_of(
      (at::minimum(bottom_right(a), bottom_right(b)) - at::maximum(top_left(a), top_left(b)))
          .clamp_min(0));
}

/// [..., 1]: the intersection over union.
inline at::Tensor iou_of(const at::Tensor& a, const at::Tensor& b) {
  const at::Tensor shared = intersection_of(a, b);
  return shared / (area_of(sides_of(a)) + area_of(sides_of(b)) - shared).clamp_min(1e-6);
}

/// [..., 1]: the generalised IoU, which falls below 0 as two boxes move apart.
inline at::Tensor generalized_iou_of(const at::Tensor& a, const at::Tensor& b, double eps) {
  const at::Tensor shared = intersection_of(a, b);
  const at::Tensor both = (area_of(sides_of(a)) + area_of(sides_of(b)) - shared).clamp_min(eps);
  const at::Tensor hull = area_of((at::maximum(bottom_right(a), bottom_right(b)) -
                                   at::minimum(top_left(a), top_left(b)))
                                      .clamp_min(0))
                              .clamp_min(eps);
  return shared / both - (hull - both) / hull;
}

/// Boxes as the x and y of their centres, their widths and their heights, and back.
inline at::Tensor to_centred(const at::Tensor& boxes) {
  return at::cat({centres_of(boxes), sides_of(boxes)}, -1);
}
inline at::Tensor from_centred(const at::Tensor& centred) {
  const at::Tensor centres = centred.narrow(-1, 0, 2);
  const at::Tensor sides = centred.narrow(-1, 2, 2);
  return at::cat({centres.sub(sides, 0.5), centres.add(sides, 0.5)}, -1);
}

/// The logit of a probability that is first kept `eps` away from 0 and 1.
inline at::Tensor inverse_sigmoid(const at::Tensor& shares, double eps = 1e-5) {
  const at::Tensor inside = shares.clamp(0, 1);
  return (inside.clamp_min(eps) / (1 - inside).clamp_min(eps)).log();
}

/// [..., 4]: how far `points` [..., 2] lie inside each side of `boxes`.
inline at::Tensor distances_to_sides(const at::Tensor& points, const at::Tensor& boxes) {
  return at::cat({points - top_left(boxes), bottom_right(boxes) - points}, -1);
}

}  // namespace keel
