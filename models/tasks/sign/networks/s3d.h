#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "models/nn/conv3d.h"
#include "runtime/weights/weights.h"

namespace keel::sign {

struct S3dStyle {
  /// Multiplies the channels of every layer.
  double width;
  NormConfig norm;

  std::int64_t scaled(std::int64_t channels) const;
};

/// A layer of one input and one output, which activation checkpointing can run on its own.
class Stage : public Layer {
 public:
  virtual at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const = 0;
};

/// The first four of S3D's five blocks. Each halves the height and the width, and the first and the
/// last halve the time.
class S3d final : public Layer {
 public:
  static constexpr std::size_t kBlocks = 4;
  /// Makes the network's input from a smaller form of it, which is all that checkpointing keeps.
  using Unpack = std::function<at::Tensor(const at::Tensor&)>;

  /// Reads `freeze_block`, `frozen_norm_eval` and `pretrained_ckpt`.
  S3d(const Options& options, std::int64_t in_channels, const S3dStyle& style);

  void initialize(const InitContext& context) override;
  void train(bool on) override;
  std::int64_t channels_after(std::size_t block) const { return channels_[block]; }

  at::Tensor first_block(const at::Tensor& packed, const Unpack& unpack,
                         const ForwardContext& context) const;
  at::Tensor later_block(std::size_t block, at::Tensor maps, const ForwardContext& context) const;

 private:
  std::optional<WeightSource> pretrained_;
  std::size_t frozen_blocks_;
  bool frozen_norm_eval_;
  std::array<std::vector<std::shared_ptr<Stage>>, kBlocks> blocks_;
  std::array<std::int64_t, kBlocks> channels_{};
};

}  // namespace keel::sign
