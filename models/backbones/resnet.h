// He et al., 2016, "Deep Residual Learning for Image Recognition". It matches the ResNet of
// MMPreTrain, of MMDetection and of MMSegmentation.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/backbones/residual_block.h"
#include "models/nn/init_config.h"

namespace keel {

/// A ResNet of 18 to 152 layers, with the options, defaults and parameter names of one toolbox.
class ResNet final : public Backbone {
 public:
  /// `cifar` has one 3x3 convolution as its stem and no pooling; `v1c` has three; `v1d` also
  /// pools its shortcuts.
  enum class Variant : std::uint8_t { standard, cifar, v1c, v1d };
  enum class Toolbox : std::uint8_t { mmpretrain, mmdet, mmseg };

  ResNet(const Options& options, const Context& context, Variant variant, Toolbox toolbox);
  static void register_as(Registry& registry, Toolbox toolbox, const Named<Variant>& names);

  std::vector<std::int64_t> out_channels() const override;
  Features forward(const at::Tensor& images, const ForwardContext& context) const override;
  void initialize(const InitContext& context) override;
  /// Frozen stages, and under `norm_eval` all BatchNorm, stay in evaluation mode.
  void train(bool on = true) override;

 private:
  struct Stage {
    std::shared_ptr<Layer> layer;
    std::vector<std::shared_ptr<ResidualBlock>> blocks{};
    std::int64_t channels = 0;
  };

  void add_stem(std::int64_t in_channels, std::int64_t channels, Variant variant,
                const NormConfig& norm);
  void add_stages(const Options& options, BlockShape block, const NormConfig& norm);
  std::vector<Layer*> frozen_layers() const;

  Toolbox toolbox_;
  InitConfig init_;
  bool pools_;
  bool norm_eval_;
  bool zero_init_residual_;
  bool with_cp_;
  std::int64_t frozen_stages_ = -1;
  std::vector<std::int64_t> out_indices_;
  std::vector<ConvNorm> stem_;
  std::vector<Stage> stages_;
};

}  // namespace keel
