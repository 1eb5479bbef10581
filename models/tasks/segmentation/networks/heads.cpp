// The decode heads of three papers, which match MMSegmentation's FCNHead, PSPHead and UPerHead:
// Long et al., 2015, "Fully Convolutional Networks for Semantic Segmentation".
// Zhao et al., 2017, "Pyramid Scene Parsing Network".
// Xiao et al., 2018, "Unified Perceptual Parsing for Scene Understanding".
#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/networks/decode_head.h"

namespace keel::segmentation {
namespace {

using Convs = std::vector<std::shared_ptr<ConvModule>>;

class FcnHead final : public DecodeHead {
 public:
  FcnHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::one) {
    const auto count = options.get_or<std::int64_t>("num_convs", 2, {0, 64});
    const auto kernel_size = options.get_or<std::int64_t>("kernel_size", 3, {1, 31});
    const auto dilation = options.get_or<std::int64_t>("dilation", 1, {1, 64});
    const std::int64_t given = in_channels().front();
    if (kernel_size % 2 == 0) options.fail("kernel_size", "must be odd");
    if (count == 0 && given != channels()) {
      options.fail("channels", fmt::format("must be {}, as in_channels, if num_convs is 0", given));
    }
    const auto convs = add<Layer>("convs");
    for (std::int64_t i = 0; i < count; ++i) {
      convs_.push_back(
          add_conv(*convs, std::to_string(i), i == 0 ? given : channels(), kernel_size, dilation));
    }
    if (options.get_or("concat_input", true)) {
      joiner_ = add_conv(*this, "conv_cat", given + channels(), kernel_size);
    }
  }

 private:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    at::Tensor x = maps.front();
    for (const auto& conv : convs_) x = conv->forward(x, context);
    return joiner_ ? joiner_->forward(at::cat({maps.front(), x}, 1), context) : x;
  }

  Convs convs_;
  std::shared_ptr<ConvModule> joiner_;
};

// PSPNet's head: it joins the last map to its own averages over ever finer grids.
class PspHead : public DecodeHead {
 public:
  PspHead(const Options& options, const Context& context, Maps maps = Maps::one)
      : DecodeHead(options, context, maps),
        grids_(options.get_or<std::vector<std::int64_t>>("pool_scales", {1, 2, 3, 6}, {1, 256})) {
    const auto pyramid = add<Layer>("psp_modules");
    for (std::size_t i = 0; i < grids_.size(); ++i) {
      convs_.push_back(
          add_conv(*pyramid->add<Layer>(std::to_string(i)), "1", in_channels().back(), 1));
    }
    bottleneck_ =
        add_conv(*this, "bottleneck", in_channels().back() + std::ssize(grids_) * channels(), 3);
  }

 protected:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    const at::Tensor& map = maps.back();
    Features parts{map};
    for (std::size_t i = 0; i < grids_.size(); ++i) {
      const at::Tensor means =
          adaptive_average_pool(map, {grids_[i], grids_[i]}, context.compute.tuned);
      parts.push_back(convs_[i]->forward(means, context));
    }
    return bottleneck_->forward(JoinedMaps{parts, rules().align_corners}, context);
  }

 private:
  std::vector<std::int64_t> grids_;
  Convs convs_;
  std::shared_ptr<ConvModule> bottleneck_;
};

// UPerNet's head: PSPNet's on the coarsest map, then a feature pyramid whose levels are joined.
class UperHead final : public PspHead {
 public:
  UperHead(const Options& options, const Context& context)
      : PspHead(options, context, Maps::several) {
    const auto laterals = add<Layer>("lateral_convs");
    const auto outputs = add<Layer>("fpn_convs");
    for (std::size_t i = 0; i + 1 < in_channels().size(); ++i) {
      laterals_.push_back(add_conv(*laterals, std::to_string(i), in_channels()[i], 1));
      outputs_.push_back(add_conv(*outputs, std::to_string(i), channels(), 3));
    }
    joiner_ = add_conv(*this, "fpn_bottleneck", std::ssize(in_channels()) * channels(), 3);
  }

 private:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    at::Tensor above = PspHead::decode(maps, context);
    Features levels(maps.size());
    levels.back() = above;
    for (std::size_t i = laterals_.size(); i-- > 0;) {
      above = laterals_[i]->forward(maps[i], context) + resize_like(above, maps[i], context);
      levels[i] = outputs_[i]->forward(above, context);
    }
    return joiner_->forward(JoinedMaps{levels, rules().align_corners}, context);
  }

  Convs laterals_;
  Convs outputs_;
  std::shared_ptr<ConvModule> joiner_;
};

}  // namespace

void register_heads(Registry& registry) {
  registry.add<DecodeHead, FcnHead>("mmseg.FCNHead");
  registry.add<DecodeHead, PspHead>("mmseg.PSPHead");
  registry.add<DecodeHead, UperHead>("mmseg.UPerHead");
}

}  // namespace keel::segmentation
