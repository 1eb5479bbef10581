// Attention from one sequence to another, in two kinds. They match MMCV's MultiheadAttention, from
// Vaswani et al., 2017, "Attention Is All You Need", and its MultiScaleDeformableAttention, from
// Zhu et al., 2021, "Deformable DETR: Deformable Transformers for End-to-End Object Detection".
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "models/nn/linear.h"
#include "runtime/config/options.h"

namespace keel {

struct Queries {
  /// [N, Q, width], and what is added to them to say where they are.
  at::Tensor tokens;
  at::Tensor positions;
  /// For deformable attention: [N, Q, levels, 2 or 4], the point or the centred box that each query
  /// looks around, in shares of each level's map.
  at::Tensor references{};
};

struct Keys {
  /// [N, K, width]. The positions are added to the keys, and not to the values.
  at::Tensor tokens;
  at::Tensor positions;
  /// [N, 1, 1, K] or [Q, K]: whether a query may see a key. If undefined, it sees all.
  at::Tensor visible{};
  /// For deformable attention: the height and width of each level's map, in turn.
  std::vector<std::int64_t> map_sizes{};
};

class Attention : public Layer {
 public:
  std::int64_t width() const { return width_; }
  /// [N, Q, width], after dropout and without the residual.
  virtual at::Tensor forward(const Queries& queries, const Keys& keys,
                             const ForwardContext& context) const = 0;

 protected:
  /// Reads `embed_dims` and `num_heads`.
  explicit Attention(const Options& options);

  std::int64_t heads() const { return heads_; }
  at::Tensor drop(const at::Tensor& output, double rate, const ForwardContext& context) const;

 private:
  std::int64_t width_;
  std::int64_t heads_;
};

/// PyTorch's MultiheadAttention, whose three projections are one matrix.
class PackedAttention final : public Layer {
 public:
  PackedAttention(std::int64_t width, std::int64_t heads, bool has_bias = true);

  void reset(RandomKey key) override;
  void initialize(const InitContext& context) override;
  const std::shared_ptr<Linear>& output() const { return output_; }

  /// `tokens` are the queries, keys and values, before their projections. `visible` is as in
  /// `Keys`, and `dropout` is the rate for the attention weights.
  at::Tensor forward(std::array<at::Tensor, 3> tokens, const at::Tensor& visible, double dropout,
                     const ForwardContext& context) const;

 private:
  std::int64_t heads_;
  at::Tensor weight_;
  at::Tensor bias_;
  std::shared_ptr<Linear> output_;
};

class MultiheadAttention final : public Attention {
 public:
  explicit MultiheadAttention(const Options& options);

  at::Tensor forward(const Queries& queries, const Keys& keys,
                     const ForwardContext& context) const override;

 private:
  double weight_dropout_;
  double output_dropout_;
  std::shared_ptr<PackedAttention> attention_;
};

/// Each head of a query reads a few points of each level, at offsets that it predicts.
class DeformableAttention final : public Attention {
 public:
  explicit DeformableAttention(const Options& options);

  std::int64_t levels() const { return levels_; }
  /// The heads start out looking in directions all around, with equal weights.
  void initialize(const InitContext& context) override;
  at::Tensor forward(const Queries& queries, const Keys& keys,
                     const ForwardContext& context) const override;

 private:
  std::int64_t levels_;
  std::int64_t points_;
  double dropout_;
  std::shared_ptr<Linear> offsets_;
  std::shared_ptr<Linear> weights_;
  std::shared_ptr<Linear> values_;
  std::shared_ptr<Linear> output_;
};

}  // namespace keel
