// He et al., 2016, "Deep Residual Learning for Image Recognition", and Xie et al., 2017,
// "Aggregated Residual Transformations for Deep Neural Networks". They match each toolbox's ResNet
// and ResNeXt.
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
  /// pools its shortcuts. `next` has grouped convolutions, and `tsm` shifts channels along time.
  enum class Variant : std::uint8_t { standard, cifar, v1c, v1d, next, tsm };

  ResNet(const Options& options, const Context& context, Toolbox toolbox, Variant variant);

  /// The number of frames that must follow one another in a batch.
  std::int64_t clip_length() const { return clip_length_; }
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
  void add_stages(const Options& options, BlockShape block, Variant variant,
                  const NormConfig& norm);
  void read_video_options(const Options& options, Variant variant);
  std::vector<Layer*> frozen_layers() const;

  Toolbox toolbox_;
  InitConfig init_;
  bool pools_;
  bool norm_eval_;
  bool zero_init_residual_;
  bool with_cp_;
  std::int64_t frozen_stages_ = -1;
  std::int64_t clip_length_ = 1;
  /// Whether all BatchNorm but the stem's is frozen.
  bool partial_bn_ = false;
  std::vector<std::int64_t> out_indices_;
  std::vector<ConvNorm> stem_;
  std::vector<Stage> stages_;
};

void register_resnets(Registry& registry);

}  // namespace keel
