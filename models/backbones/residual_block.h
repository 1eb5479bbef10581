#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/nn/conv_norm.h"
#include "models/nn/deformable_conv.h"
#include "models/nn/temporal_shift.h"

namespace keel {

struct BlockShape {
  bool bottleneck = false;
  std::int64_t in_channels = 0;
  std::int64_t mid_channels = 0;
  std::int64_t out_channels = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  /// Caffe's bottleneck strides in its first convolution, and PyTorch's in its second.
  bool caffe_style = false;
  /// The shortcut shrinks by average pooling, and not by striding.
  bool avg_down = false;
  /// With `avg_down`, the shortcut has a pool even at stride 1, which only changes the names of its
  /// weights.
  bool always_has_pool = false;
  double drop_path_rate = 0;
  /// Makes a bottleneck's 3x3 convolution deformable.
  std::optional<Deformation> deformation{};
  /// The groups of a bottleneck's 3x3 convolution.
  std::int64_t groups = 1;
  /// MMAction2 keeps each convolution and its normalisation in a module of their own.
  bool has_modules = false;
  /// Shifts the first convolution's input along time.
  std::optional<TemporalShift::Shape> shift{};
};

/// Reads `dcn` and `stage_with_dcn`: each stage's deformable convolution, if it has one.
std::vector<std::optional<Deformation>> read_deformations(const Options& options,
                                                          std::size_t stages);

/// ResNet's basic block or bottleneck.
class ResidualBlock final : public MapLayer {
 public:
  ResidualBlock(const BlockShape& shape, const NormConfig& norm);

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override;
  /// Makes the block start as the identity.
  void zero_last_norm() const;

 private:
  at::Tensor shortcut(const at::Tensor& input, const ForwardContext& context) const;

  std::vector<ConvNorm> branch_;
  std::optional<ConvNorm> downsample_;
  std::int64_t pool_size_;
  double drop_path_rate_;
};

}  // namespace keel
