// The encoder block of Vaswani et al., 2017, "Attention Is All You Need", with the normalisation
// before each branch. Its layers have the names that MMCV and MMPreTrain give them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "models/nn/feature_norm.h"
#include "models/nn/linear.h"
#include "models/ops/random/dropout.h"

namespace keel {

/// How many patches an image is cut into. They are the last tokens of its sequence, row by row.
struct PatchGrid {
  std::int64_t rows;
  std::int64_t columns;

  bool operator==(const PatchGrid&) const = default;
};

struct TransformerShape {
  std::int64_t width;
  std::int64_t heads;
  std::int64_t hidden_width;
  bool has_qkv_bias = true;
  double norm_eps = 1e-5;
  /// What the layer scales start at, if the block has any.
  std::optional<double> layer_scale{};
  /// BEiT keeps its layer scales in the block, and others keep them in its two branches.
  bool scales_belong_to_block = false;
  /// The dropout rates for the attention weights, for the outputs of linear layers, and for whole
  /// branches.
  double attention_dropout = 0;
  double dropout = 0;
  double drop_path_rate = 0;
  Activation activation = Activation::gelu;
  Dropout drop = keel::dropout;
  /// DINOv2's largest model multiplies half of its hidden layer by the SiLU of the other half.
  bool is_gated = false;
};

/// Multi-head self-attention. A subclass may add a bias to its projection or to its scores.
class SelfAttention : public Layer {
 public:
  explicit SelfAttention(const TransformerShape& shape);

  /// Maps [N, tokens, width] to the same shape.
  at::Tensor forward(const at::Tensor& tokens, PatchGrid grid,
                     const ForwardContext& context) const {
    return attend(tokens, score_bias(grid), context);
  }

 protected:
  const Linear& qkv() const { return *qkv_; }
  /// The attention within each sequence of [N, tokens, width] or [N, windows, tokens, width]. The
  /// `bias` of its scores may be undefined.
  at::Tensor attend(const at::Tensor& tokens, const at::Tensor& bias,
                    const ForwardContext& context) const;

 private:
  /// The queries, keys and values, side by side.
  virtual at::Tensor project(const at::Tensor& tokens, const ForwardContext& context) const {
    return qkv_->forward(tokens, context);
  }
  /// The bias of the attention scores: [heads, tokens, tokens], or undefined.
  virtual at::Tensor score_bias(PatchGrid /*grid*/) const { return {}; }

  TransformerShape shape_;
  std::shared_ptr<Linear> qkv_;
  std::shared_ptr<Linear> projection_;
};

/// MMCV's FFN without its residual: two linear layers with an activation between them.
class FeedForward final : public Layer {
 public:
  explicit FeedForward(const TransformerShape& shape);

  at::Tensor forward(const at::Tensor& tokens, const ForwardContext& context) const;

 private:
  TransformerShape shape_;
  std::shared_ptr<Linear> widen_;
  std::shared_ptr<Linear> narrow_;
};

class TransformerBlock final : public Layer {
 public:
  TransformerBlock(const TransformerShape& shape, std::unique_ptr<SelfAttention> attention);

  void reset(RandomKey key) override;
  at::Tensor forward(at::Tensor tokens, PatchGrid grid, const ForwardContext& context) const;
  FeedForward& feed_forward() { return *feed_forward_; }

 private:
  TransformerShape shape_;
  std::shared_ptr<LayerNorm> attention_norm_;
  std::shared_ptr<SelfAttention> attention_;
  std::shared_ptr<LayerNorm> feed_forward_norm_;
  std::shared_ptr<FeedForward> feed_forward_;
  /// The layer scale of each branch, or undefined.
  std::array<at::Tensor, 2> scales_;
};

}  // namespace keel
