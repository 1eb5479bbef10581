// Voxelisation in which every point that is kept has its own row, and is told which voxel it is in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "models/ops/sparse/sites.h"

namespace keel {

/// A box of space, cut into voxels. The arrays are along x, y and z.
struct VoxelGrid {
  std::array<double, 3> low;
  std::array<double, 3> high;
  std::array<double, 3> voxel;
  /// Hard voxels keep only the first so many points of each voxel, and voxels of each cloud.
  std::optional<std::int64_t> most_points{};
  std::optional<std::int64_t> most_voxels{};

  Zyx shape() const;

  /// The voxel of a point, or nothing if the point is outside or not finite. It computes in
  /// float32, as MMCV does.
  std::optional<Zyx> place_of(const float* point) const;
};

struct Voxelized {
  /// [P, D]: the clouds' points that are in the grid and have only finite values, in their order.
  at::Tensor points;
  /// [P] int64 each: a point's cloud, and the row of its voxel among the sites.
  at::Tensor clouds;
  at::Tensor voxels;
  Sites sites;
  /// [P] int64: how many points of its voxel come before each.
  at::Tensor ranks;
};

/// Assigns the points of float32 `clouds` [n, D] to voxels, on the host. The sites lie in `room`,
/// which is no smaller than the grid.
Voxelized voxelize(std::span<const at::Tensor> clouds, const VoxelGrid& grid, const Zyx& room);

enum class Pooling : std::uint8_t { mean, max };

/// Pools the points' `values` [P, C] by their `voxels` [P], into [count, C]. Points that tie for a
/// maximum share its gradient.
at::Tensor pool_voxels(const at::Tensor& values, const at::Tensor& voxels, std::int64_t count,
                       Pooling pooling);

}  // namespace keel
