#pragma once

#include <cstdint>
#include <memory>

#include "models/backbones/position_bias.h"
#include "models/nn/layer_norm.h"
#include "models/nn/linear.h"

namespace keel {

struct BeitShape {
  PatchGrid window;
  std::int64_t width;
  std::int64_t heads;
  std::int64_t hidden_width;
  /// Whether queries and values have a bias. Keys never do.
  bool has_bias;
  double norm_eps;
  /// What the layer scales start at.
  double scale;
  double attention_dropout;
  double drop_path_rate = 0;
};

class BeitAttention final : public Layer {
 public:
  explicit BeitAttention(const BeitShape& shape);

  void reset(RandomKey key) override;
  /// [N, tokens, width]: the class token, then the patches of `grid`.
  at::Tensor forward(const at::Tensor& tokens, PatchGrid grid, const ForwardContext& context) const;

 private:
  BeitShape shape_;
  at::Tensor query_bias_;
  at::Tensor value_bias_;
  at::Tensor table_;
  /// Nothing reads it. Upstream's checkpoints have it, and upstream expects it in Keel's.
  at::Tensor index_;
  std::shared_ptr<Linear> qkv_;
  std::shared_ptr<Linear> projection_;
};

/// One of BEiT's transformer layers.
class BeitBlock final : public Layer {
 public:
  explicit BeitBlock(const BeitShape& shape);

  void reset(RandomKey key) override;
  at::Tensor forward(at::Tensor tokens, PatchGrid grid, const ForwardContext& context) const;

 private:
  BeitShape shape_;
  at::Tensor attention_scale_;
  at::Tensor feed_forward_scale_;
  std::shared_ptr<LayerNorm> attention_norm_;
  std::shared_ptr<BeitAttention> attention_;
  std::shared_ptr<LayerNorm> feed_forward_norm_;
  std::shared_ptr<Layer> feed_forward_;
  std::shared_ptr<Linear> widen_;
  std::shared_ptr<Linear> narrow_;
};

}  // namespace keel
