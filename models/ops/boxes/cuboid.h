#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include <c10/macros/Macros.h>

namespace keel::kernels {

/// A row of a [..., 7] tensor: an upright box, by the centre of its floor. Its length lies `yaw`
/// radians from the x axis towards the y axis. One with a side that is not positive, or with a
/// number that is not finite, overlaps nothing.
template <class Real>
struct Cuboid {
  Real x;
  Real y;
  Real z;
  Real length;
  Real width;
  Real height;
  Real yaw;

  /// Intersection over union, seen from above.
  C10_HOST_DEVICE Real overlap(const Cuboid& other) const {
    return share(shared_floor(other), length * width, other.length * other.width);
  }

  C10_HOST_DEVICE Real overlap_in_space(const Cuboid& other) const {
    const Real rise = std::min(z + height, other.z + other.height) - std::max(z, other.z);
    const bool meets = rise > 0 && other.height > 0 && other.z < z + height;  // False for a NaN.
    if (!meets) return 0;
    return share(shared_floor(other) * rise, length * width * height,
                 other.length * other.width * other.height);
  }

 private:
  using Corner = std::array<Real, 2>;

  // A cut adds at most one corner to a convex outline. Rounding may make one a little concave, so
  // `add` also checks.
  struct Outline {
    static constexpr int kRoom = 12;

    std::array<Corner, kRoom> corners{};
    int count = 0;

    C10_HOST_DEVICE void add(Corner corner) {
      if (count < kRoom) corners[count++] = corner;
    }

    // The part of the outline whose coordinate `axis`, times `sign`, is at most `limit`.
    C10_HOST_DEVICE Outline cut(int axis, Real sign, Real limit) const {
      Outline kept;
      for (int i = 0; i < count; ++i) {
        const Corner& from = corners[i];
        const Corner& to = corners[(i + 1) % count];
        const Real before = limit - sign * from[axis];
        const Real after = limit - sign * to[axis];
        if (before >= 0) kept.add(from);
        if ((before < 0) == (after < 0)) continue;
        const Real part = before / (before - after);
        kept.add({from[0] + part * (to[0] - from[0]), from[1] + part * (to[1] - from[1])});
      }
      return kept;
    }

    C10_HOST_DEVICE Real area() const {
      Real twice = 0;
      for (int i = 0; i < count; ++i) {
        const Corner& next = corners[(i + 1) % count];
        twice += corners[i][0] * next[1] - corners[i][1] * next[0];
      }
      return twice / 2;
    }
  };

  C10_HOST_DEVICE static Real share(Real shared, Real first, Real second) {
    const Real ratio = shared / (first + second - shared);
    return ratio > 0 ? std::min(ratio, Real{1}) : 0;
  }

  // In this box's own axes its sides are four limits, so no two edges are ever intersected, and
  // edges that coincide need no care.
  C10_HOST_DEVICE Real shared_floor(const Cuboid& other) const {
    const Real dx = other.x - x;
    const Real dy = other.y - y;
    const Real reach = (length + width + other.length + other.width) / 2;
    const bool solid = length > 0 && width > 0 && other.length > 0 && other.width > 0;
    if (!solid || !(dx * dx + dy * dy < reach * reach)) return 0;
    const Corner centre{dx * std::cos(yaw) + dy * std::sin(yaw),
                        dy * std::cos(yaw) - dx * std::sin(yaw)};
    const Real cosine = std::cos(other.yaw - yaw);
    const Real sine = std::sin(other.yaw - yaw);
    Outline outline;
    for (int i = 0; i < 4; ++i) {
      const Real along = (i == 0 || i == 3 ? other.length : -other.length) / 2;
      const Real across = (i < 2 ? other.width : -other.width) / 2;
      outline.add(
          {centre[0] + along * cosine - across * sine, centre[1] + along * sine + across * cosine});
    }
    return outline.cut(0, 1, length / 2)
        .cut(0, -1, length / 2)
        .cut(1, 1, width / 2)
        .cut(1, -1, width / 2)
        .area();
  }
};

}  // namespace keel::kernels
