#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"
#include "models/tasks/segmentation/networks/losses.h"
#include "runtime/data/dataset.h"

namespace keel::segmentation {

/// Turns feature maps into a coarse map of logits, and the logits into losses.
class DecodeHead : public Layer {
 public:
  static constexpr std::string_view kKind = "decode head";
  struct Context {
    const Registry& registry;
    /// The channels of each map that the head may choose from.
    std::vector<std::int64_t> in_channels;
    const Classes& classes;
  };

  const PixelLogits::Rules& rules() const { return rules_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  /// [N, classes, h, w], or under `out_channels: 1` the logit of class 1 alone.
  at::Tensor forward(const Features& features, const ForwardContext& context) const;
  /// Its losses by name, then `acc_seg`.
  Fields loss(const Features& features, const at::Tensor& mask,
              const ForwardContext& context) const;

 protected:
  /// With `input_transform: resize_concat`, a head that takes `one` map gets several concatenated.
  enum class Maps : std::uint8_t { one, several };
  DecodeHead(const Options& options, const Context& context, Maps maps);

  /// The channels of the maps that `decode` is given.
  const std::vector<std::int64_t>& in_channels() const { return in_channels_; }
  std::int64_t channels() const { return channels_; }

  /// A convolution to `channels`, with the head's normalisation and activation.
  std::shared_ptr<ConvModule> add_conv(Layer& owner, const std::string& name,
                                       std::int64_t in_channels, std::int64_t kernel_size,
                                       std::int64_t dilation = 1) const;
  /// Resizes `map` to the height and width of `model`.
  at::Tensor resize_like(const at::Tensor& map, const at::Tensor& model,
                         const ForwardContext& context) const;

 private:
  /// The map of `channels` that the classifier reads.
  virtual at::Tensor decode(Features maps, const ForwardContext& context) const = 0;

  void choose_maps(const Options& options, const std::vector<std::int64_t>& offered);

  Maps maps_;
  InitConfig init_;
  PixelLogits::Rules rules_;
  std::optional<NormConfig> norm_;
  Activation activation_;
  std::int64_t channels_;
  double dropout_;
  std::vector<std::int64_t> indices_;
  std::vector<std::int64_t> in_channels_;
  std::shared_ptr<Conv2d> classifier_;
  std::vector<std::unique_ptr<Loss>> losses_;
};

void register_heads(Registry& registry);

}  // namespace keel::segmentation
