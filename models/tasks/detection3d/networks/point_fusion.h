#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"
#include "models/tasks/detection3d/networks/cloud.h"
#include "models/tasks/detection3d/networks/row_layer.h"

namespace keel::detection3d {

/// Gives each point the image features at the pixel that it projects to.
class PointFusion final : public Layer {
 public:
  static constexpr std::string_view kKind = "point fusion";
  struct Context {
    std::int64_t point_channels;
    std::vector<std::int64_t> image_channels;
  };

  PointFusion(const Options& options, const Context& context);

  std::int64_t out_channels() const { return out_channels_; }
  at::Tensor forward(const at::Tensor& rows, const Cloud& cloud, const Features& maps,
                     const ForwardContext& context) const;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  /// Samples `map` [N, C, H, W] at the points, giving [P, C]. It matches PyTorch's grid_sample,
  /// whose gradient is not deterministic on a GPU.
  at::Tensor sample(const at::Tensor& map, const Cloud& cloud, c10::ScalarType dtype) const;

  InitConfig init_;
  std::vector<std::int64_t> levels_;
  std::int64_t out_channels_;
  double dropout_;
  bool relu_;
  bool interpolates_;
  bool aligns_corners_;
  bool repeats_border_;
  std::vector<std::shared_ptr<ConvModule>> laterals_;
  std::shared_ptr<RowLayer> of_image_;
  std::shared_ptr<RowLayer> of_points_;
  std::shared_ptr<RowLayer> of_sum_;
};

}  // namespace keel::detection3d
