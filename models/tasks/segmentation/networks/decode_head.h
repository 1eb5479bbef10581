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

  /// Whether it follows another head in a cascade. That head's logits are then its last feature.
  virtual bool refines() const { return false; }

  /// [N, classes, h, w], or under `out_channels: 1` the logit of class 1 alone.
  at::Tensor forward(const Features& features, const ForwardContext& context) const {
    return classify(decode(choose(features, context), context), context);
  }

  struct Result {
    at::Tensor logits;
    /// Its losses by name, and `acc_seg`.
    Fields losses;
  };
  virtual Result train_step(const Features& features, const at::Tensor& mask,
                            const ForwardContext& context) const;

 protected:
  /// With `input_transform: resize_concat`, a head that takes `one` map gets several concatenated.
  enum class Maps : std::uint8_t { one, several };
  DecodeHead(const Options& options, const Context& context, Maps maps);

  /// The channels of the maps that `decode` is given.
  const std::vector<std::int64_t>& in_channels() const { return in_channels_; }
  std::int64_t channels() const { return channels_; }
  const ConvModuleConfig& convs() const { return convs_; }
  /// Has `decode` get that feature too, after the chosen ones.
  void also_take(std::int64_t index) { extra_index_ = index; }

  /// The steps of `forward` and `train_step`, for a head that has further losses.
  Features choose(const Features& features, const ForwardContext& context) const;
  at::Tensor classify(const at::Tensor& map, const ForwardContext& context) const;
  Fields losses_of(const at::Tensor& logits, const at::Tensor& mask,
                   const ForwardContext& context) const;
  /// The head's dropout of whole channels, with `layer`'s key.
  at::Tensor drop(const Layer& layer, const at::Tensor& map, const ForwardContext& context) const;
  std::shared_ptr<Conv2d> add_classifier(const std::string& name);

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
  ConvModuleConfig convs_;
  std::int64_t outputs_;
  std::int64_t channels_;
  double dropout_;
  std::vector<std::int64_t> indices_;
  std::optional<std::int64_t> extra_index_;
  std::vector<std::int64_t> in_channels_;
  std::shared_ptr<Conv2d> classifier_;
  std::vector<std::unique_ptr<Loss>> losses_;
};

/// Concatenates the channels of maps of one size, in the layout that the pass computes in.
at::Tensor join_channels(Features maps, const ForwardContext& context);

/// Registers one of MMSegmentation's heads, whose constructor takes `settings` last.
template <class Head>
void add_head(Registry& registry, std::string_view name, auto... settings) {
  registry.add<DecodeHead>(fmt::format("mmseg.{}", name),
                           [=](const Options& options, const DecodeHead::Context& context) {
                             return std::make_unique<Head>(options, context, settings...);
                           });
}

void register_adaptive_heads(Registry& registry);
void register_attention_heads(Registry& registry);
void register_deeplab_heads(Registry& registry);
void register_encoding_head(Registry& registry);
void register_fcn_heads(Registry& registry);
void register_multi_level_heads(Registry& registry);
void register_pointwise_attention_head(Registry& registry);
void register_pyramid_pooling_heads(Registry& registry);

}  // namespace keel::segmentation
