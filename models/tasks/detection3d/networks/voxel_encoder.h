#pragma once

#include <cstdint>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/tasks/detection3d/networks/cloud.h"

namespace keel::detection3d {

/// Turns the points of each voxel into one row of features.
class VoxelEncoder : public Layer {
 public:
  static constexpr std::string_view kKind = "voxel encoder";
  struct Context {
    const Registry& registry;
    const VoxelGrid& grid;
    std::int64_t in_channels;
    /// The channels of each image feature map, if the model has a camera.
    std::vector<std::int64_t> image_channels;
  };

  virtual std::int64_t out_channels() const = 0;
  virtual bool reads_image() const { return false; }

  /// [V, C], in the precision of weights.
  virtual at::Tensor forward(const Cloud& cloud, const Features& maps,
                             const ForwardContext& context) const = 0;
};

}  // namespace keel::detection3d
