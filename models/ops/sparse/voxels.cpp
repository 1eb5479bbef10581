#include "models/ops/sparse/voxels.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <ATen/ATen.h>

namespace keel {
namespace {

// The number of points so far in each voxel of one cloud.
struct Occupancy {
  const VoxelGrid& grid;
  std::unordered_map<std::int64_t, std::int64_t> counts{};

  /// Returns the point's rank in its voxel, unless there is no room for it.
  std::optional<std::int64_t> admit(const Zyx& place) {
    const std::int64_t key = (place[0] * kMaxGridSide + place[1]) * kMaxGridSide + place[2];
    if (std::ssize(counts) == grid.most_voxels && !counts.contains(key)) return std::nullopt;
    std::int64_t& count = counts[key];
    return count == grid.most_points ? std::nullopt : std::optional(count++);
  }
};

}  // namespace

Zyx VoxelGrid::shape() const {
  const auto side = [&](int axis) { return std::lround((high[axis] - low[axis]) / voxel[axis]); };
  return {side(2), side(1), side(0)};
}

std::optional<Zyx> VoxelGrid::place_of(const float* point) const {
  Zyx place = shape();
  for (int axis = 0; axis < 3; ++axis) {
    const float at =
        (point[axis] - static_cast<float>(low[axis])) / static_cast<float>(voxel[axis]);
    if (std::isnan(at) || at < 0 || at >= static_cast<float>(place[2 - axis])) return std::nullopt;
    place[2 - axis] = static_cast<std::int64_t>(at);
  }
  return place;
}

Voxelized voxelize(std::span<const at::Tensor> clouds, const VoxelGrid& grid, const Zyx& room) {
  const std::int64_t width = clouds.front().size(1);
  std::vector<float> kept;
  std::vector<std::int64_t> owners;
  std::vector<Sites::Cell> cells;
  std::vector<std::int64_t> ranks;
  for (std::int64_t number = 0; number < std::ssize(clouds); ++number) {
    const at::Tensor cloud = clouds[number].contiguous();
    TORCH_CHECK(width >= 3 && cloud.size(1) == width, "a cloud has the shape ", cloud.sizes());
    Occupancy occupancy{grid};
    for (std::int64_t i = 0; i < cloud.size(0); ++i) {
      const std::span point(cloud.const_data_ptr<float>() + i * width, width);
      const std::optional<Zyx> place = grid.place_of(point.data());
      if (!place || !std::ranges::all_of(point, [](float v) { return std::isfinite(v); })) continue;
      const std::optional<std::int64_t> rank = occupancy.admit(*place);
      if (!rank) continue;
      ranks.push_back(*rank);
      kept.insert(kept.end(), point.begin(), point.end());
      owners.push_back(number);
      cells.push_back({number, *place});
    }
  }
  Sites sites(room, cells);
  std::vector<std::int64_t> rows(cells.size());
  std::ranges::transform(cells, rows.begin(), [&](const auto& cell) { return sites.row_of(cell); });
  return {at::tensor(kept).view({std::ssize(cells), width}), at::tensor(owners), at::tensor(rows),
          std::move(sites), at::tensor(ranks)};
}

at::Tensor pool_voxels(const at::Tensor& values, const at::Tensor& voxels, std::int64_t count,
                       Pooling pooling) {
  if (pooling == Pooling::max) {
    return values.new_full({count, values.size(1)}, -INFINITY)
        .scatter_reduce(0, voxels.unsqueeze(1).expand_as(values), values, "amax");
  }
  const auto sum = [&](const at::Tensor& rows) {
    return rows.new_zeros({count, rows.size(1)}).index_add(0, voxels, rows);
  };
  return sum(values) / sum(values.new_ones({values.size(0), 1}));
}

}  // namespace keel
