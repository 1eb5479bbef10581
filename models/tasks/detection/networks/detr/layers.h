// The encoders and decoders of DETR and its descendants, which normalise after each branch.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/nn/multihead_attention.h"
#include "models/nn/transformer.h"

namespace keel::detection {

enum class AttentionKind : std::uint8_t { dense, deformable };

/// Self-attention, in a decoder also attention to the image, and a feed-forward network.
class DetrLayer final : public Layer {
 public:
  /// `kinds` has one entry in an encoder, and two in a decoder.
  DetrLayer(const Options& options, const std::vector<AttentionKind>& kinds, std::int64_t width,
            std::int64_t levels);

  /// `among` says which queries see one another, and on which maps they lie. Only a decoder reads
  /// `memory`.
  at::Tensor forward(const Queries& queries, const Keys& among, const Keys& memory,
                     const ForwardContext& context) const;

 private:
  std::vector<std::shared_ptr<Attention>> attentions_;
  std::shared_ptr<FeedForward> feed_forward_;
  std::vector<std::shared_ptr<LayerNorm>> norms_;
};

/// An `encoder` or a `decoder` section, over `levels` maps of `width` channels.
class DetrStack final : public Layer {
 public:
  DetrStack(const Options& options, const std::vector<AttentionKind>& kinds, std::int64_t width,
            std::int64_t levels);

  std::size_t depth() const { return layers_.size(); }
  /// Every matrix starts from Xavier's uniform distribution, but for deformable attention's own.
  void initialize(const InitContext& context) override;

  /// Runs one layer, as DetrLayer::forward does.
  at::Tensor run_layer(std::size_t number, const Queries& queries, const Keys& among,
                       const Keys& memory, const ForwardContext& context) const;
  /// Runs a whole encoder, and returns the `image` with its new tokens.
  Keys encode(Keys image, const at::Tensor& references, const ForwardContext& context) const;

 private:
  std::vector<std::shared_ptr<DetrLayer>> layers_;
  /// How many of the first layers compute their activations again in backward.
  std::int64_t recomputed_ = 0;
};

/// Linear layers with ReLUs between them. It is no layer itself: they become children of `owner`.
class Perceptron {
 public:
  /// Adds a layer, as `name`.
  void add(Layer& owner, const std::string& name, std::int64_t in, std::int64_t out) {
    layers_.push_back(owner.add<Linear>(name, in, out));
  }
  const Linear& last() const { return *layers_.back(); }

  at::Tensor forward(const at::Tensor& tokens, const ForwardContext& context) const;

 private:
  std::vector<std::shared_ptr<Linear>> layers_;
};

}  // namespace keel::detection
