// Bao et al., 2022, "BEiT: BERT Pre-Training of Image Transformers". It matches MMSegmentation's
// BEiT.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/conv2d.h"
#include "models/nn/init_config.h"
#include "models/nn/transformer.h"

namespace keel {

/// Takes images of `img_size`, or smaller ones.
class Beit final : public Backbone {
 public:
  Beit(const Options& options, const Context& context);

  std::vector<std::int64_t> out_channels() const override;
  void check_size(at::IntArrayRef size) const override { grid_of(size); }
  Features forward(const at::Tensor& images, const ForwardContext& context) const override;
  void reset(RandomKey /*key*/) override { class_token_.zero_(); }
  void initialize(const InitContext& context) override;

 private:
  PatchGrid grid_of(at::IntArrayRef size) const;
  /// A file's weights under this class's names, with position tables of its size.
  TensorMap adapt(const TensorMap& file, Log& log) const;

  InitConfig init_;
  std::string size_origin_;
  std::int64_t patch_size_;
  PatchGrid window_;
  std::vector<std::int64_t> out_indices_;
  at::Tensor class_token_;
  std::shared_ptr<Conv2d> embedding_;
  std::shared_ptr<LayerNorm> embedding_norm_;
  std::vector<std::shared_ptr<TransformerBlock>> blocks_;
  std::shared_ptr<LayerNorm> final_norm_;
};

}  // namespace keel
