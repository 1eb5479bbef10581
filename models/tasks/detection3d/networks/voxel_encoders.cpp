// Voxel encoders for the dynamic voxelization of Zhou et al., 2019, "End-to-End Multi-View Fusion
// for 3D Object Detection in LiDAR Point Clouds". They match MMDetection3D's DynamicSimpleVFE and
// DynamicVFE. The first is also HardSimpleVFE.
#include <ATen/ATen.h>

#include "models/tasks/detection3d/networks/point_fusion.h"
#include "models/tasks/detection3d/networks/voxel_encoder.h"
#include "models/tasks/detection3d/parts.h"

namespace keel::detection3d {
namespace {

at::Tensor pool(const at::Tensor& rows, const Cloud& cloud, Pooling pooling) {
  return pool_voxels(rows, cloud.voxels, cloud.places.size(0), pooling);
}

// The mean of each voxel's points.
class MeanVfe final : public VoxelEncoder {
 public:
  MeanVfe(const Options& options, const Context& context)
      : channels_(options.get_or("num_features", context.in_channels,
                                 {1, static_cast<double>(context.in_channels)})) {
    require_grid(options, context.grid);
  }

  std::int64_t out_channels() const override { return channels_; }

  at::Tensor forward(const Cloud& cloud, const Features& /*maps*/,
                     const ForwardContext& context) const override {
    return pool(cloud.points.narrow(1, 0, channels_).to(context.compute.weight_dtype()), cloud,
                Pooling::mean);
  }

 private:
  std::int64_t channels_;
};

// Layers on each point. After each but the last, a point also gets what is pooled over its voxel.
class DynamicVfe final : public VoxelEncoder {
 public:
  DynamicVfe(const Options& options, const Context& context)
      : grid_(context.grid),
        from_cluster_(options.get_or("with_cluster_center", false)),
        from_centre_(options.get_or("with_voxel_center", false)),
        from_lidar_(options.get_or("with_distance", false)),
        pooling_(
            options.choice("mode", {{"max", Pooling::max}, {"avg", Pooling::mean}}, Pooling::max)) {
    require_grid(options, grid_);
    options.supports_only("return_point_feats", "false");
    if (options.get_or("in_channels", context.in_channels) != context.in_channels) {
      options.fail("in_channels",
                   fmt::format("must be {}, the values of a point", context.in_channels));
    }
    const auto widths = options.get<std::vector<std::int64_t>>("feat_channels", {1, 8192});
    if (widths.empty()) options.fail("feat_channels", "is empty");
    std::int64_t channels = context.in_channels + (from_cluster_ ? 3 : 0) + (from_centre_ ? 3 : 0) +
                            (from_lidar_ ? 1 : 0);
    const auto layers = add<Layer>("vfe_layers");
    for (const std::int64_t width : widths) {
      layers_.push_back(layers->add<RowLayer>(std::to_string(layers_.size()), channels, width,
                                              read_slow_norm(options),
                                              RowLayer::Style{.bias = false, .relu = true}));
      channels = 2 * width;
    }
    out_channels_ = widths.back();
    if (!options.has("fusion_layer")) return;
    if (context.image_channels.empty())
      options.fail("fusion_layer", "needs the model's img_backbone");
    fusion_ =
        adopt("fusion_layer", context.registry.build<PointFusion>(
                                  options.section("fusion_layer"),
                                  {out_channels_, context.image_channels}, "mmdet3d.PointFusion"));
    out_channels_ = fusion_->out_channels();
  }

  std::int64_t out_channels() const override { return out_channels_; }
  bool reads_image() const override { return fusion_ != nullptr; }

  at::Tensor forward(const Cloud& cloud, const Features& maps,
                     const ForwardContext& context) const override {
    at::Tensor rows = describe_points(cloud, context.compute.weight_dtype());
    for (const auto& layer : layers_) {
      if (layer != layers_.front()) {
        rows = at::cat({rows, pool(rows, cloud, pooling_).index_select(0, cloud.voxels)}, 1);
      }
      rows = layer->forward(rows, context);
    }
    return pool(fusion_ ? fusion_->forward(rows, cloud, maps, context) : rows, cloud, pooling_);
  }

 private:
  at::Tensor describe_points(const Cloud& cloud, c10::ScalarType dtype) const {
    std::vector parts{cloud.points.to(dtype)};
    const at::Tensor where = parts[0].narrow(1, 0, 3);
    if (from_cluster_) parts.push_back(cloud.offsets_from_means(dtype));
    if (from_centre_) parts.push_back(cloud.offsets_from_centres(grid_, dtype));
    if (from_lidar_) parts.push_back(where.square().sum(1, true).sqrt());
    return at::cat(parts, 1);
  }

  VoxelGrid grid_;
  bool from_cluster_;
  bool from_centre_;
  bool from_lidar_;
  Pooling pooling_;
  std::int64_t out_channels_;
  std::vector<std::shared_ptr<RowLayer>> layers_;
  std::shared_ptr<PointFusion> fusion_;
};

}  // namespace

void register_voxel_encoders(Registry& registry) {
  registry.add<VoxelEncoder, MeanVfe>("mmdet3d.DynamicSimpleVFE");
  registry.add<VoxelEncoder, MeanVfe>("mmdet3d.HardSimpleVFE");
  registry.add<VoxelEncoder, DynamicVfe>("mmdet3d.DynamicVFE");
  registry.add<PointFusion, PointFusion>("mmdet3d.PointFusion");
}

}  // namespace keel::detection3d
