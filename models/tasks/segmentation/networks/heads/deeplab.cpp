// Chen et al., 2017, "Rethinking Atrous Convolution for Semantic Image Segmentation", and 2018,
// "Encoder-Decoder with Atrous Separable Convolution for Semantic Image Segmentation". With the
// light head of MobileNetV3, they match MMSegmentation's ASPPHead, DepthwiseSeparableASPPHead and
// LRASPPHead.
#include <algorithm>

#include "models/tasks/segmentation/networks/decode_head.h"
#include "runtime/model/tracing.h"

namespace keel::segmentation {
namespace {

// Joins the map's mean to its convolutions at several dilations. DeepLabV3+ makes those separable,
// and then refines the result with the backbone's first map.
class AsppHead final : public DecodeHead {
 public:
  AsppHead(const Options& options, const Context& context, bool is_plus)
      : DecodeHead(options, context, Maps::one),
        of_mean_(add_conv(*add<Layer>("image_pool"), "1", in_channels().front(), 1)),
        dilated_(add<MapLayers>("aspp_modules")) {
    const auto dilations =
        options.get_or<std::vector<std::int64_t>>("dilations", {1, 6, 12, 18}, {1, 256});
    if (dilations.empty()) options.fail("dilations", "is empty");
    for (const std::int64_t dilation : dilations) {
      dilated_->append(
          convs()
              .separable_if(is_plus && dilation > 1)
              .make({in_channels().front(), channels(), dilation > 1 ? 3 : 1, 1, dilation}));
    }
    bottleneck_ = add_conv(*this, "bottleneck", (std::ssize(dilations) + 1) * channels(), 3);
    if (!is_plus) return;

    const std::int64_t first = context.in_channels.front();
    const auto stated = options.get_or("c1_in_channels", first);
    if (stated != 0 && stated != first) {
      options.fail("c1_in_channels",
                   fmt::format("must be {}, as in the backbone's first map, or 0", first));
    }
    const auto width = options.get<std::int64_t>(
        "c1_channels", {stated == 0 ? 0.0 : 1.0, stated == 0 ? 0.0 : 8192.0});
    if (stated != 0) {
      of_first_ = register_module("c1_bottleneck", convs().make_pointwise(first, width));
      also_take(0);
    }
    refining_ = add<Sequential>("sep_bottleneck");
    for (const std::int64_t in : {channels() + width, channels()})
      refining_->append(convs().separable_if(true).make({in, channels(), 3}));
  }

 private:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    const at::Tensor& map = maps.front();
    Features parts{of_mean_->forward(map.mean({2, 3}, /*keepdim=*/true), context)
                       .expand({-1, -1, map.size(2), map.size(3)})};
    for (const auto& conv : dilated_->steps()) parts.push_back(conv->forward(map, context));
    at::Tensor x = bottleneck_->forward(join_channels(parts, context), context);
    if (of_first_) {
      const at::Tensor fine = of_first_->forward(maps.back(), context);
      x = join_channels({resize_like(x, fine, context), fine}, context);
    }
    return refining_ ? refining_->forward(x, context) : x;
  }

  std::shared_ptr<ConvModule> of_mean_;
  std::shared_ptr<MapLayers> dilated_;
  std::shared_ptr<ConvModule> bottleneck_;
  std::shared_ptr<ConvModule> of_first_;
  std::shared_ptr<Sequential> refining_;
};

// Gates the coarsest map by its own wide averages, and joins the finer maps to it in turn.
class LiteAsppHead final : public DecodeHead {
 public:
  LiteAsppHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::several),
        branches_(add<MapLayers>("convs")),
        joiners_(add<MapLayers>("conv_ups")) {
    if (in_channels().size() != 3) options.fail("in_index", "must choose three maps");
    const auto widths = options.tuple<std::int64_t>("branch_channels", {32, 64}, {1, 8192});
    const ConvModuleConfig unbiased{convs().norm, convs().activation, false};
    for (std::size_t i = 0; i < widths.size(); ++i) {
      branches_->append(std::make_shared<Conv2d>(ConvShape{in_channels()[i], widths[i], 1}),
                        fmt::format("conv{}", i));
      joiners_->append(unbiased.make_pointwise(channels() + widths[i], channels()),
                       fmt::format("conv_up{}", i));
    }
    after_gate_ =
        add<Conv2d>("conv_up_input", ConvShape{channels(), channels(), 1}, ConvStyle{.bias = true});
    gated_ =
        register_module("aspp_conv", unbiased.make_pointwise(in_channels().back(), channels()));
    gate_ = add<Layer>("image_pool")
                ->add<ConvModule>("1", ConvShape{in_channels().back(), channels(), 1}, std::nullopt,
                                  Activation::sigmoid, false);
  }

 private:
  // Upstream refuses a map that is smaller than its window.
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    constexpr std::int64_t kWindow = 49;
    note_choice_by_size();
    const at::Tensor& last = maps.back();
    const at::Tensor means = at::avg_pool2d(
        last, {std::min(kWindow, last.size(2)), std::min(kWindow, last.size(3))}, {16, 20});
    at::Tensor x = after_gate_->forward(
        gated_->forward(last, context) * resize_like(gate_->forward(means, context), last, context),
        context);
    for (std::size_t i = maps.size() - 1; i-- > 0;) {
      const Features parts{resize_like(x, maps[i], context),
                           branches_->at(i).forward(maps[i], context)};
      x = joiners_->at(i).forward(join_channels(parts, context), context);
    }
    return x;
  }

  std::shared_ptr<MapLayers> branches_;
  std::shared_ptr<MapLayers> joiners_;
  std::shared_ptr<Conv2d> after_gate_;
  std::shared_ptr<ConvModule> gated_;
  std::shared_ptr<ConvModule> gate_;
};

}  // namespace

void register_deeplab_heads(Registry& registry) {
  add_head<AsppHead>(registry, "ASPPHead", /*is_plus=*/false);
  add_head<AsppHead>(registry, "DepthwiseSeparableASPPHead", /*is_plus=*/true);
  add_head<LiteAsppHead>(registry, "LRASPPHead");
}

}  // namespace keel::segmentation
