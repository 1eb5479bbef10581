// Ronneberger et al., 2015, "U-Net: Convolutional Networks for Biomedical Image Segmentation". It
// matches MMSegmentation's UNet.
#include <ATen/ATen.h>

#include "models/backbones/backbones.h"
#include "models/backbones/staged_backbone.h"
#include "models/nn/conv_module.h"
#include "models/ops/conv/pooling.h"
#include "models/ops/resize/resample.h"
#include "runtime/model/recompute.h"

namespace keel {
namespace {

// 3x3 convolutions, of which the first has the stride and the others have the dilation.
std::shared_ptr<Sequential> add_unet_convs(Layer& owner, const ConvShape& shape, std::int64_t count,
                                           const ConvModuleConfig& convs) {
  const auto list = owner.add<Sequential>("convs");
  list->append(convs.make({shape.in_channels, shape.out_channels, 3, shape.stride}));
  for (std::int64_t i = 1; i < count; ++i)
    list->append(convs.make({shape.out_channels, shape.out_channels, 3, 1, shape.dilation}));
  return list;
}

class UNet final : public Backbone {
 public:
  UNet(const Options& options, const Context& context)
      : init_(options, "{type: Kaiming, layer: Conv2d}"),
        norm_eval_(options.get_or("norm_eval", false)),
        with_cp_(options.get_or("with_cp", false)),
        base_channels_(options.get_or<std::int64_t>("base_channels", 64, {1, 512})) {
    read_backbone_basics(options, context, init_);
    options.supports_only("upsample_cfg", "{type: InterpConv}");
    options.supports_only("dcn", "null");
    options.supports_only("plugins", "null");
    const ConvModuleConfig convs =
        ConvModuleConfig{NormConfig{}, Activation::relu}.overridden_by(options);
    const auto count = options.get_or<std::int64_t>("num_stages", 5, {2, 8});
    const auto each = [&](std::string_view key, std::int64_t stages, std::int64_t usual,
                          double most) {
      return options.tuple(key, std::vector(stages, usual), {1, most});
    };
    const auto strides = each("strides", count, 1, 2);
    const auto depths = each("enc_num_convs", count, 2, 64);
    const auto dilations = each("enc_dilations", count, 1, 64);
    const auto up_depths = each("dec_num_convs", count - 1, 2, 64);
    const auto up_dilations = each("dec_dilations", count - 1, 1, 64);
    const std::vector<bool> pools = read_flags(options, "downsamples", count - 1, true);

    const auto encoder = add<Layer>("encoder");
    const auto decoder = add<Layer>("decoder");
    for (std::int64_t i = 0, in = context.in_channels; i < count; ++i) {
      const std::int64_t out = channels_of(i);
      Level& level = levels_.emplace_back();
      level.pools = i > 0 && strides[i] == 1 && pools[i - 1];
      level.halves = level.pools || (i > 0 && strides[i] > 1);
      level.down = add_unet_convs(
          *encoder->add<Layer>(std::to_string(i))->add<Layer>(level.pools ? "1" : "0"),
          {in, out, 3, strides[i], dilations[i]}, depths[i], convs);
      if (i > 0) {
        const auto step = decoder->add<Layer>(std::to_string(i - 1));
        level.up = add_unet_convs(*step->add<Layer>("conv_block"),
                                  {2 * in, in, 3, 1, up_dilations[i - 1]}, up_depths[i - 1], convs);
        level.narrow = convs.make_pointwise(out, in);
        if (level.halves) {
          step->add<Layer>("upsample")
              ->add<MapLayers>("interp_upsample")
              ->append(level.narrow, "1");
        } else {
          step->register_module("upsample", level.narrow);
        }
      }
      in = out;
    }
  }

  /// From the coarsest map to the finest.
  std::vector<std::int64_t> out_channels() const override {
    std::vector<std::int64_t> channels(levels_.size());
    for (std::int64_t i = std::ssize(levels_); std::int64_t& own : channels) own = channels_of(--i);
    return channels;
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }

  void train(bool on) override {
    Backbone::train(on);
    keep_evaluating(*this, {}, norm_eval_);
  }

  // Upstream needs sides that its halvings divide. Here each map is enlarged to its partner's size.
  Features forward(const at::Tensor& images, const ForwardContext& outer) const override {
    const ForwardContext context = outer.recomputing_if(with_cp_);
    Features skips;
    at::Tensor x = images;
    for (const Level& level : levels_) {
      x = run_block(*level.down, level.pools ? max_pool(x, {2, 2}, context.compute) : x, context);
      skips.push_back(x);
    }
    Features features{x};
    for (std::size_t i = levels_.size() - 1; i > 0; --i) {
      x = resize_bilinear(x, map_size(skips[i - 1]), false, context.compute.tuned);
      x = at::cat({skips[i - 1], levels_[i].narrow->forward(x, context)}, 1);
      x = run_block(*levels_[i].up, x, context);
      features.push_back(x);
    }
    return features;
  }

 private:
  struct Level {
    bool pools = false;
    bool halves = false;
    std::shared_ptr<Sequential> down;
    std::shared_ptr<ConvModule> narrow;
    std::shared_ptr<Sequential> up;
  };

  std::int64_t channels_of(std::int64_t level) const {
    return base_channels_ * static_cast<std::int64_t>(1U << static_cast<unsigned>(level));
  }

  InitConfig init_;
  bool norm_eval_;
  bool with_cp_;
  std::int64_t base_channels_;
  std::vector<Level> levels_;
};

}  // namespace

void register_unet(Registry& registry) { registry.add<Backbone, UNet>("mmseg.UNet"); }

}  // namespace keel
