// Geometry that the data, the networks and the metric share.
#pragma once

#include <array>
#include <string_view>

#include <ATen/core/Tensor.h>

#include "models/image/image.h"
#include "runtime/config/options.h"

namespace keel::detection3d {

inline constexpr Bounds kMetres{-1e5, 1e5};

/// A `point_cloud_range`, along x, y and z.
struct Region {
  std::array<double, 3> low;
  std::array<double, 3> high;

  static Region read(const Options& options, std::string_view key);

  /// [n] bool: whether the first `axes` of each of the `rows` [n, ...] are strictly inside.
  at::Tensor holds(const at::Tensor& rows, int axes = 3) const;
};

/// Wraps the angles into one period that starts `offset` periods below 0.
at::Tensor limit_period(const at::Tensor& angles, double offset, double period);

/// The corners [n, 8, 3] of boxes [n, 7]: around the bottom from the front left, then the top.
at::Tensor corners_of(const at::Tensor& boxes);

/// [..., 3] float64: the first three rows of `matrix` times (x, y, z, 1) of `points` [..., D].
at::Tensor apply_matrix(const at::Tensor& matrix, const at::Tensor& points);

/// Like `apply_matrix` with a projection matrix, but returns column, row and depth.
at::Tensor project(const at::Tensor& matrix, const at::Tensor& points);

/// [n] bool: which of the `points` project into an image of that size.
at::Tensor is_in_view(const at::Tensor& matrix, Size size, const at::Tensor& points);

}  // namespace keel::detection3d
