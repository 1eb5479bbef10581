// Dai et al., 2017, "Deformable Convolutional Networks", and Zhu et al., 2019, "Deformable ConvNets
// v2: More Deformable, Better Results". It matches MMCV's DeformConv2dPack and
// ModulatedDeformConv2dPack.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "models/nn/conv2d.h"
#include "runtime/config/options.h"

namespace keel {

/// A `dcn` section.
struct Deformation {
  /// Version 2 also learns a weight for each sample.
  bool is_modulated;
  /// The groups of channels that each have their own offsets.
  std::int64_t groups;
  /// Where `deform_groups` is set, for messages.
  std::string where;

  static Deformation read(const Options& options);
};

/// A convolution without a bias, whose taps move by offsets that another convolution predicts.
class DeformableConv final : public MapLayer {
 public:
  DeformableConv(const ConvShape& shape, const Deformation& deformation);

  void reset(RandomKey key) override;
  /// The offsets start at zero, whatever rule applies to convolutions.
  void initialize(const InitContext& context) override;
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override;

 private:
  /// [rows, columns, taps, 1, 2]: the x and y that each tap reads before its offset.
  at::Tensor regular_places(const at::Tensor& offsets) const;

  ConvShape shape_;
  Deformation deformation_;
  at::Tensor weight_;
  std::shared_ptr<Conv2d> offsets_;
};

}  // namespace keel
