// Dosovitskiy et al., 2021, "An Image is Worth 16x16 Words: Transformers for Image Recognition at
// Scale", and Touvron et al., 2021, "Training Data-Efficient Image Transformers and Distillation
// through Attention". They match MMPreTrain's VisionTransformer and DistilledVisionTransformer.
#pragma once

#include <memory>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/conv2d.h"
#include "models/nn/init_config.h"
#include "models/nn/transformer.h"

namespace keel {

class VisionTransformer final : public Backbone {
 public:
  VisionTransformer(const Options& options, const Context& context, bool is_distilled);

  std::vector<std::int64_t> out_channels() const override;
  /// Each output is [N, C, H, W] under `out_type: featmap`, and otherwise [N, C]. A distilled
  /// model's two tokens are [N, 2, C].
  Features forward(const at::Tensor& images, const ForwardContext& context) const override;

  void reset(RandomKey key) override;
  void initialize(const InitContext& context) override;
  std::vector<ResizableWeight> resizable_weights() const override;
  /// Frozen blocks stay in evaluation mode.
  void train(bool on = true) override;

 private:
  enum class Output : std::uint8_t { class_token, map, mean };

  void add_blocks(const Options& options, TransformerShape shape, std::int64_t depth);
  void freeze_stages() const;
  std::int64_t extra_tokens() const { return std::ssize(tokens_); }
  /// Interpolates the patches' position embeddings from one grid to another.
  at::Tensor resize_positions(const at::Tensor& positions, PatchGrid from, PatchGrid to) const;
  at::Tensor format(const at::Tensor& tokens, PatchGrid grid, const ForwardContext& context) const;

  InitConfig init_;
  std::int64_t patch_size_;
  Output output_;
  bool is_bicubic_;
  double dropout_;
  PatchGrid grid_{};
  std::int64_t frozen_stages_ = 0;
  std::vector<std::int64_t> out_indices_;

  /// The class token, if there is one, and then the distillation token.
  std::vector<at::Tensor> tokens_;
  at::Tensor positions_;
  std::shared_ptr<Conv2d> embedding_;
  std::vector<std::shared_ptr<TransformerBlock>> blocks_;
  std::shared_ptr<LayerNorm> first_norm_;
  std::shared_ptr<LayerNorm> final_norm_;
  std::shared_ptr<LayerNorm> mean_norm_;
};

void register_vision_transformers(Registry& registry);

}  // namespace keel
