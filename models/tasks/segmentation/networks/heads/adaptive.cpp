// Pyramids whose levels adapt to the image. They match MMSegmentation's APCHead and DMHead:
// He et al., 2019, "Adaptive Pyramid Context Network for Semantic Segmentation".
// He et al., 2019, "Dynamic Multi-scale Filters for Semantic Segmentation".
#include "models/nn/branches.h"
#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/networks/decode_head.h"

namespace keel::segmentation {
namespace {

struct PyramidLevel {
  std::int64_t in_channels;
  std::int64_t channels;
  /// The side of the grid that the map is averaged over.
  std::int64_t side;
  ConvModuleConfig convs;
  bool has_fusion;
};

// Each pixel chooses its own mix of the map's means.
class AdaptiveContext final : public MapLayer {
 public:
  static constexpr const char* kList = "acm_modules";
  static constexpr const char* kSides = "pool_scales";
  static constexpr std::array<std::int64_t, 4> kUsualSides{1, 2, 3, 6};
  static constexpr bool kUsuallyFuses = true;

  explicit AdaptiveContext(const PyramidLevel& level) : side_(level.side) {
    const auto add_conv = [&](const char* name, std::int64_t in) {
      return register_module(name, level.convs.make_pointwise(in, level.channels));
    };
    of_means_ = add_conv("pooled_redu_conv", level.in_channels);
    of_input_ = add_conv("input_redu_conv", level.in_channels);
    of_whole_ = add_conv("global_info", level.channels);
    shares_ = add<Conv2d>("gla", ConvShape{level.channels, side_ * side_, 1},
                          ConvStyle{.bias = true, .activation = Activation::sigmoid});
    of_mix_ = add_conv("residual_conv", level.channels);
    if (level.has_fusion) fusion_ = add_conv("fusion_conv", level.channels);
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor means = of_means_->forward(
        adaptive_average_pool(maps, {side_, side_}, context.compute.tuned), context);
    const at::Tensor x = of_input_->forward(maps, context);
    const at::Tensor shares = shares_->forward(
        x + of_whole_->forward(x.mean({2, 3}, /*keepdim=*/true), context), context);
    const at::Tensor mixed = as_maps(as_tokens(shares).bmm(as_tokens(means)), x);
    const at::Tensor output = (of_mix_->forward(mixed, context) + x).relu();
    return fusion_ ? fusion_->forward(output, context) : output;
  }

 private:
  std::int64_t side_;
  std::shared_ptr<ConvModule> of_means_;
  std::shared_ptr<ConvModule> of_input_;
  std::shared_ptr<ConvModule> of_whole_;
  std::shared_ptr<Conv2d> shares_;
  std::shared_ptr<ConvModule> of_mix_;
  std::shared_ptr<ConvModule> fusion_;
};

// A depthwise convolution whose kernel is made from the map's means.
class DynamicFilter final : public MapLayer {
 public:
  static constexpr const char* kList = "dcm_modules";
  static constexpr const char* kSides = "filter_sizes";
  static constexpr std::array<std::int64_t, 4> kUsualSides{1, 3, 5, 7};
  static constexpr bool kUsuallyFuses = false;

  explicit DynamicFilter(const PyramidLevel& level)
      : side_(level.side),
        activation_(level.convs.activation),
        kernels_(add<Conv2d>("filter_gen_conv", ConvShape{level.in_channels, level.channels, 1},
                             ConvStyle{.bias = true})),
        of_input_(register_module("input_redu_conv",
                                  level.convs.make_pointwise(level.in_channels, level.channels))) {
    if (level.convs.norm)
      norm_ = adopt("norm", FeatureNorm::make(level.channels, *level.convs.norm));
    if (level.has_fusion)
      fusion_ = register_module("fusion_conv",
                                level.convs.make_pointwise(level.channels, level.channels));
  }

  // The whole batch is one image, in which each channel of each sample is a group.
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor kernels =
        kernels_
            ->forward(adaptive_average_pool(maps, {side_, side_}, context.compute.tuned), context)
            .reshape({-1, 1, side_, side_});
    const at::Tensor x = of_input_->forward(maps, context);
    const std::int64_t after = (side_ - 1) / 2;
    const at::Tensor padded =
        at::constant_pad_nd(x.flatten(0, 1).unsqueeze(0), {side_ / 2, after, side_ / 2, after});
    at::Tensor output =
        conv2d_plain(padded, kernels, {.groups = kernels.size(0)}).reshape(x.sizes());
    output = norm_ ? norm_->forward(output, context, {.activation = activation_})
                   : activate(output, activation_);
    return fusion_ ? fusion_->forward(output, context) : output;
  }

 private:
  std::int64_t side_;
  Activation activation_;
  std::shared_ptr<Conv2d> kernels_;
  std::shared_ptr<ConvModule> of_input_;
  std::shared_ptr<FeatureNorm> norm_;
  std::shared_ptr<ConvModule> fusion_;
};

// Joins the map to a `Level` of each size.
template <class Level>
class AdaptivePyramidHead final : public DecodeHead {
 public:
  AdaptivePyramidHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::one), levels_(add<MapLayers>(Level::kList)) {
    const std::vector<std::int64_t> usual(Level::kUsualSides.begin(), Level::kUsualSides.end());
    const std::vector<std::int64_t> sides = options.get_or(Level::kSides, usual, {1, 64});
    const bool fuses = options.get_or("fusion", Level::kUsuallyFuses);
    for (const std::int64_t side : sides)
      levels_->emplace<Level>(
          PyramidLevel{in_channels().front(), channels(), side, convs(), fuses});
    bottleneck_ =
        add_conv(*this, "bottleneck", in_channels().front() + std::ssize(sides) * channels(), 3);
  }

 private:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    for (const auto& level : levels_->steps())
      maps.push_back(level->forward(maps.front(), context));
    return bottleneck_->forward(join_channels(maps, context), context);
  }

  std::shared_ptr<MapLayers> levels_;
  std::shared_ptr<ConvModule> bottleneck_;
};

}  // namespace

void register_adaptive_heads(Registry& registry) {
  add_head<AdaptivePyramidHead<AdaptiveContext>>(registry, "APCHead");
  add_head<AdaptivePyramidHead<DynamicFilter>>(registry, "DMHead");
}

}  // namespace keel::segmentation
