// Lang et al., 2019, "PointPillars: Fast Encoders for Object Detection from Point Clouds". It
// matches MMDetection3D's PillarFeatureNet and PointPillarsScatter.
#include <ATen/ATen.h>

#include "models/nn/head_options.h"
#include "models/tasks/detection3d/networks/middle_encoder.h"
#include "models/tasks/detection3d/networks/row_layer.h"
#include "models/tasks/detection3d/networks/voxel_encoder.h"
#include "models/tasks/detection3d/parts.h"

namespace keel::detection3d {
namespace {

// Layers on each of a pillar's slots. As in upstream, the empty slots count in BatchNorm's
// statistics and in the maximum.
class PillarEncoder final : public VoxelEncoder {
 public:
  PillarEncoder(const Options& options, const Context& context)
      : grid_(context.grid),
        from_cluster_(options.get_or("with_cluster_center", true)),
        from_centre_(options.get_or("with_voxel_center", true)),
        from_lidar_(options.get_or("with_distance", false)),
        is_legacy_(options.get_or("legacy", true)) {
    if (!grid_.most_points)
      options.fail({}, "needs hard voxels\nSet voxel_layer's max_num_points.");
    require_grid(options, grid_);
    options.supports_only("mode", "max");
    channels_ = read_shared_channels(options, "in_channels", {context.in_channels}) +
                (from_cluster_ ? 3 : 0) + (from_centre_ ? 3 : 0) + (from_lidar_ ? 1 : 0);
    const auto widths = options.get_or<std::vector<std::int64_t>>("feat_channels", {64}, {2, 8192});
    if (widths.empty()) options.fail("feat_channels", "is empty");
    const auto list = add<Layer>("pfn_layers");
    for (const std::int64_t width : widths) {
      // Before the last layer, half of the channels come from the pillar's maximum.
      const std::int64_t shares = layers_.size() + 1 < widths.size() ? 2 : 1;
      layers_.push_back(list->add<RowLayer>(
          std::to_string(layers_.size()), channels_, width / shares, read_slow_norm(options),
          RowLayer::Style{.bias = false, .relu = true, .has_names = true}));
      channels_ = width / shares * shares;
    }
  }

  std::int64_t out_channels() const override { return channels_; }

  at::Tensor forward(const Cloud& cloud, const Features& /*maps*/,
                     const ForwardContext& context) const override {
    const at::Tensor points = describe_points(cloud, context.compute.weight_dtype());
    const std::int64_t pillars = cloud.places.size(0);
    const std::int64_t slots = *grid_.most_points;
    at::Tensor rows = points.new_zeros({pillars * slots, points.size(1)})
                          .index_add_(0, cloud.voxels * slots + cloud.ranks, points);
    for (const auto& layer : layers_) {
      const at::Tensor each = layer->forward(rows, context).unflatten(0, {pillars, slots});
      const at::Tensor most = std::get<0>(each.max(1, /*keepdim=*/true));
      rows =
          (layer == layers_.back() ? most : at::cat({each, most.expand_as(each)}, 2)).flatten(0, 1);
    }
    return rows;
  }

 private:
  // Under `legacy`, which published weights need, the offsets from the pillar's centre also take
  // the place of the points' own coordinates.
  at::Tensor describe_points(const Cloud& cloud, c10::ScalarType dtype) const {
    const at::Tensor points = cloud.points.to(dtype);
    const at::Tensor from_centre = cloud.offsets_from_centres(grid_, dtype);
    const at::Tensor where = is_legacy_ && from_centre_ ? from_centre : points.narrow(1, 0, 3);
    std::vector parts{where, points.slice(1, 3)};
    if (from_cluster_) parts.push_back(cloud.offsets_from_means(dtype));
    if (from_centre_) parts.push_back(from_centre);
    if (from_lidar_) parts.push_back(where.square().sum(1, true).sqrt());
    return at::cat(parts, 1);
  }

  VoxelGrid grid_;
  bool from_cluster_;
  bool from_centre_;
  bool from_lidar_;
  bool is_legacy_;
  std::int64_t channels_ = 0;
  std::vector<std::shared_ptr<RowLayer>> layers_;
};

class PillarScatter final : public MiddleEncoder {
 public:
  PillarScatter(const Options& options, const Context& context)
      : room_(context.grid.shape()),
        channels_(read_shared_channels(options, "in_channels", {context.in_channels})) {
    if (room_[0] != 1)
      options.fail({}, "needs pillars\nMake voxel_size as high as point_cloud_range.");
    const auto sides =
        options.tuple<std::int64_t>("output_shape", {room_[1], room_[2]}, {1, 16384});
    if (sides[0] < room_[1] || sides[1] < room_[2])
      options.fail(
          "output_shape",
          fmt::format("must be at least [{}, {}], the pillars along y and x", room_[1], room_[2]));
    room_ = {1, sides[0], sides[1]};
  }

  const Zyx& room() const override { return room_; }
  std::int64_t out_channels() const override { return channels_; }

  void plan(Sites sites, std::int64_t samples, Fields& batch) const override {
    plan_map(sites, room_, samples, batch);
  }

  at::Tensor forward(at::Tensor rows, const Fields& batch,
                     const ForwardContext& context) const override {
    return lay_out(rows, room_, batch, context.compute);
  }

 private:
  Zyx room_;
  std::int64_t channels_;
};

}  // namespace

void register_pillars(Registry& registry) {
  registry.add<VoxelEncoder, PillarEncoder>("mmdet3d.PillarFeatureNet");
  registry.add<MiddleEncoder, PillarScatter>("mmdet3d.PointPillarsScatter");
}

}  // namespace keel::detection3d
