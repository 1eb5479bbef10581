#pragma once

#include <cstdint>
#include <optional>

#include "models/nn/map_layer.h"
#include "models/ops/conv/joined_convolution.h"

namespace keel {

struct ConvShape {
  std::int64_t in_channels;
  std::int64_t out_channels;
  Sides kernel_size;
  Sides stride = 1;
  std::int64_t dilation = 1;
  /// The default padding keeps the map's size at stride 1.
  std::optional<Sides> padding{};
  std::int64_t groups = 1;
  /// TensorFlow's padding: as much as the input's size needs, and the odd pixel at the end.
  bool pads_adaptively = false;
};

struct ConvStyle {
  bool bias = false;
  Activation activation = Activation::none;
  /// Starts from Kaiming's normal distribution and no bias, as in MMCV's ConvModule.
  bool kaiming = false;
};

class Conv2d final : public MapLayer {
 public:
  explicit Conv2d(const ConvShape& shape, const ConvStyle& style = {});

  void reset(RandomKey key) override;
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const override;
  at::Tensor forward_into(const FeatureNorm& norm, const at::Tensor& input,
                          const ForwardContext& context, const Epilogue& epilogue) const override;
  at::Tensor forward(const JoinedMaps& input, const ForwardContext& context) const;

 private:
  /// The input and the geometry that the convolution itself gets.
  std::pair<at::Tensor, ConvGeometry> pad(const at::Tensor& input) const;
  /// The convolution with `norm`, which may be null, folded in. It is null unless the weights are
  /// fixed and the CPU's kernels take them.
  FixedConvolution* fixed_with(const FeatureNorm* norm, const Compute& compute) const;

  ConvGeometry geometry_;
  bool pads_adaptively_;
  bool kaiming_;
  at::Tensor weight_;
  ConvEpilogue epilogue_;
};

}  // namespace keel
