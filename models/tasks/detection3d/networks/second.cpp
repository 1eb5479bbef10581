// The bird's-eye-view backbone and neck of Yan et al., 2018, "SECOND: Sparsely Embedded
// Convolutional Detection". They match MMDetection3D's SECOND and SECONDFPN.
#include <ATen/ATen.h>

#include "models/necks/neck.h"
#include "models/nn/conv_norm.h"
#include "models/nn/head_options.h"
#include "models/nn/init_config.h"
#include "models/nn/upconv.h"
#include "models/tasks/detection3d/networks/row_layer.h"
#include "models/tasks/detection3d/parts.h"
#include "runtime/model/recompute.h"

namespace keel::detection3d {
namespace {

using Sizes = std::vector<std::int64_t>;

class SecondStage final : public Layer {
 public:
  SecondStage(ConvShape shape, std::int64_t more_layers, const NormConfig& norm) {
    for (std::int64_t i = 0; i <= more_layers; ++i) {
      layers_.emplace_back(*this, std::to_string(3 * i), std::to_string(3 * i + 1), shape, norm);
      shape = {shape.out_channels, shape.out_channels, 3};
    }
  }

  at::Tensor forward(at::Tensor map, const ForwardContext& context) const {
    for (const ConvNorm& layer : layers_)
      map = layer.forward(map, context, {.activation = Activation::relu});
    return map;
  }

 private:
  std::vector<ConvNorm> layers_;
};

class Second final : public Backbone {
 public:
  Second(const Options& options, const Context& context)
      : init_(options, "{type: Kaiming, layer: Conv2d}"),
        channels_(options.get_or<Sizes>("out_channels", {128, 128, 256}, {1, 8192})) {
    options.supports_only("conv_cfg", "{type: Conv2d, bias: false}");
    if (const auto file = read_pretrained(options)) init_.set_pretrained(*file);
    const auto depths = options.get_or<Sizes>("layer_nums", {3, 5, 5}, {0, 256});
    const auto strides = options.get_or<Sizes>("layer_strides", {2, 2, 2}, {1, 16});
    if (channels_.empty() || depths.size() != channels_.size() ||
        strides.size() != channels_.size()) {
      options.fail({}, "needs out_channels, layer_nums and layer_strides of one length");
    }
    std::int64_t in_channels = read_shared_channels(options, "in_channels", {context.in_channels});
    const auto blocks = add<Layer>("blocks");
    for (std::size_t i = 0; i < channels_.size(); ++i) {
      stages_.push_back(blocks->add<SecondStage>(
          std::to_string(i), ConvShape{in_channels, channels_[i], 3, strides[i]}, depths[i],
          read_slow_norm(options)));
      in_channels = channels_[i];
    }
  }

  Sizes out_channels() const override { return channels_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  Features forward(const at::Tensor& map, const ForwardContext& context) const override {
    Features maps;
    for (const auto& stage : stages_)
      maps.push_back(run_block(*stage, maps.empty() ? map : maps.back(), context));
    return maps;
  }

 private:
  InitConfig init_;
  Sizes channels_;
  std::vector<std::shared_ptr<SecondStage>> stages_;
};

// Upsamples the maps to one size, and concatenates them.
class SecondFpn final : public Neck {
 public:
  SecondFpn(const Options& options, const Context& context)
      : init_(options, "{type: Kaiming, layer: ConvTranspose2d}"),
        where_(options.where("upsample_strides")) {
    const Sizes& inputs = context.in_channels;
    if (options.get_or("in_channels", inputs) != inputs) {
      options.fail("in_channels", fmt::format("must be {}\nIt may be left out.", inputs));
    }
    options.supports_only("upsample_cfg", "{type: deconv, bias: false}");
    options.supports_only("use_conv_for_no_stride", "false");
    const auto widths = options.tuple("out_channels", Sizes(inputs.size(), 256), {1, 8192});
    const auto factors = options.get_or<Sizes>("upsample_strides", {1, 2, 4}, {1, 16});
    if (factors.size() != inputs.size()) {
      options.fail("upsample_strides",
                   fmt::format("must have a factor for each of {} maps", inputs.size()));
    }
    const auto blocks = add<Layer>("deblocks");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto block = blocks->add<Layer>(std::to_string(i));
      blocks_.push_back({block->add<UpConv>("0", inputs[i], widths[i], factors[i], /*bias=*/false),
                         block->add<BatchNorm>("1", widths[i], read_slow_norm(options))});
      channels_ += widths[i];
    }
  }

  Sizes out_channels() const override { return {channels_}; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  Features forward(Features maps, const ForwardContext& context) const override {
    for (std::size_t i = 0; i < maps.size(); ++i) {
      maps[i] = blocks_[i].norm->forward(blocks_[i].conv->forward(maps[i], context), context,
                                         {.activation = Activation::relu});
      if (maps[i].sizes().slice(2) == maps[0].sizes().slice(2)) continue;
      throw InputError(
          "{}: upsample_strides give maps of {} and {}, which cannot be joined\nThey must undo the "
          "backbone's layer_strides, and those must divide the grid's sides.",
          where_, maps[0].sizes().slice(2).vec(), maps[i].sizes().slice(2).vec());
    }
    return {at::cat(maps, 1)};
  }

 private:
  struct Enlarger {
    std::shared_ptr<UpConv> conv;
    std::shared_ptr<BatchNorm> norm;
  };

  InitConfig init_;
  std::string where_;
  std::int64_t channels_ = 0;
  std::vector<Enlarger> blocks_;
};

}  // namespace

void register_second(Registry& registry) {
  registry.add<Backbone, Second>("mmdet3d.SECOND");
  registry.add<Neck, SecondFpn>("mmdet3d.SECONDFPN");
}

}  // namespace keel::detection3d
