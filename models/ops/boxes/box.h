#pragma once

#include <algorithm>

#include <c10/macros/Macros.h>

namespace keel::kernels {

/// A row of a [..., 4] tensor.
template <class Real>
struct alignas(4 * sizeof(Real)) Corners {
  Real left;
  Real top;
  Real right;
  Real bottom;

  C10_HOST_DEVICE Real area() const { return (right - left) * (bottom - top); }

  C10_HOST_DEVICE Real intersection(const Corners& other) const {
    const Real width = std::min(right, other.right) - std::max(left, other.left);
    const Real height = std::min(bottom, other.bottom) - std::max(top, other.top);
    return std::max(width, Real{0}) * std::max(height, Real{0});
  }

  /// Intersection over union, rounded as MMDetection rounds it, since ties decide assignments.
  C10_HOST_DEVICE Real overlap(const Corners& other) const {
    const Real shared = intersection(other);
    return shared > 0 ? shared / std::max(area() + other.area() - shared, Real{1e-6F}) : 0;
  }
};

}  // namespace keel::kernels
