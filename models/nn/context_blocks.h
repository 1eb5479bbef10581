// Blocks that add to each pixel what they gather from the whole map.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "models/nn/conv_module.h"
#include "models/nn/scale.h"

namespace keel {

/// softmax(scale * queries keys^T) values, for [N, tokens, C] with one head.
at::Tensor attend_to_map(const at::Tensor& queries, const at::Tensor& keys,
                         const at::Tensor& values, double scale, const Compute& compute);

/// Wang et al., 2018, "Non-local Neural Networks". It matches MMCV's NonLocal2d in its embedded
/// Gaussian mode. With a temperature, it is the block of Yin et al., 2020, "Disentangled Non-Local
/// Neural Networks".
class NonLocal final : public MapLayer {
 public:
  /// Reads `reduction`, `use_scale` and `mode`.
  NonLocal(const Options& options, std::int64_t channels, const std::optional<NormConfig>& norm,
           std::optional<double> temperature);

  void initialize(const InitContext& context) override;
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override;

 private:
  double scale_;
  std::shared_ptr<ConvModule> values_;
  std::shared_ptr<ConvModule> output_;
  std::shared_ptr<ConvModule> queries_;
  std::shared_ptr<ConvModule> keys_;
  /// The disentangled block's scores of each pixel on its own.
  std::shared_ptr<Conv2d> unary_;
};

/// Cao et al., 2019, "GCNet: Non-local Networks Meet Squeeze-Excitation Networks and Beyond". It
/// matches MMCV's ContextBlock.
class GlobalContext final : public MapLayer {
 public:
  /// Reads `ratio`, `pooling_type` and `fusion_types`.
  GlobalContext(const Options& options, std::int64_t channels);

  void initialize(const InitContext& context) override;
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override;

 private:
  class Bottleneck;

  std::shared_ptr<Conv2d> scores_;
  std::shared_ptr<Bottleneck> shift_;
  std::shared_ptr<Bottleneck> gate_;
};

/// Huang et al., 2019, "CCNet: Criss-Cross Attention for Semantic Segmentation". It matches MMCV's
/// CrissCrossAttention: each pixel attends to its row and its column.
class CrissCross final : public MapLayer {
 public:
  explicit CrissCross(std::int64_t channels);

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override;

 private:
  std::shared_ptr<Conv2d> queries_;
  std::shared_ptr<Conv2d> keys_;
  std::shared_ptr<Conv2d> values_;
  std::shared_ptr<Scale> gain_;
};

}  // namespace keel
