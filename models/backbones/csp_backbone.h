// The backbones of Ge et al., 2021, "YOLOX: Exceeding YOLO Series in 2021", and of Lyu et al.,
// 2022, "RTMDet: An Empirical Study of Designing Real-Time Object Detectors". They match
// MMDetection's CSPDarknet and CSPNeXt.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/csp_layer.h"
#include "models/nn/init_config.h"

namespace keel {

class CspBackbone final : public Backbone {
 public:
  CspBackbone(const Options& options, const Context& context, CspFamily family);

  std::vector<std::int64_t> out_channels() const override;
  Features forward(const at::Tensor& images, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  void train(bool on = true) override;

 private:
  /// The stem is stage 0.
  struct Stage {
    std::shared_ptr<Sequential> layers;
    std::int64_t channels;
  };

  void add_stem(std::int64_t in_channels, double channels, const CspStyle& style);

  InitConfig init_;
  bool norm_eval_;
  bool folds_pixels_;
  std::vector<Stage> stages_;
  std::vector<std::int64_t> out_indices_;
  std::vector<Layer*> frozen_;
};

}  // namespace keel
