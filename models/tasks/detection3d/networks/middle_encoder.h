#pragma once

#include <cstdint>
#include <string_view>

#include "models/ops/sparse/voxels.h"
#include "runtime/config/registry.h"
#include "runtime/model/layer.h"

namespace keel::detection3d {

/// Turns the voxels' features into a bird's-eye-view map.
class MiddleEncoder : public Layer {
 public:
  static constexpr std::string_view kKind = "middle encoder";
  struct Context {
    const VoxelGrid& grid;
    std::int64_t in_channels;
  };

  /// The grid that its input lies in, which is no smaller than the voxels' own.
  virtual const Zyx& room() const = 0;
  virtual std::int64_t out_channels() const = 0;

  /// Adds what follows from the occupied voxels alone to a batch of that many samples, on the host.
  virtual void plan(Sites sites, std::int64_t samples, Fields& batch) const = 0;
  /// Turns the voxel features `rows` [V, C] into a map [N, C, y, x].
  virtual at::Tensor forward(at::Tensor rows, const Fields& batch,
                             const ForwardContext& context) const = 0;

 protected:
  /// The two halves of laying out `rows`, whose sites lie in a `grid`, as a map. Each channel's
  /// layers along z become channels of the map.
  static void plan_map(const Sites& sites, const Zyx& grid, std::int64_t samples, Fields& batch);
  static at::Tensor lay_out(const at::Tensor& rows, const Zyx& grid, const Fields& batch,
                            const Compute& compute);
};

}  // namespace keel::detection3d
