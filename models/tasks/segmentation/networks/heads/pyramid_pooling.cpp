// Heads that pool a pyramid. They match MMSegmentation's PSPHead and UPerHead:
// Zhao et al., 2017, "Pyramid Scene Parsing Network".
// Xiao et al., 2018, "Unified Perceptual Parsing for Scene Understanding".
#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/networks/decode_head.h"

namespace keel::segmentation {
namespace {

using Convs = std::vector<std::shared_ptr<ConvModule>>;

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

void register_pyramid_pooling_heads(Registry& registry) {
  add_head<PspHead>(registry, "PSPHead");
  add_head<UperHead>(registry, "UPerHead");
}

}  // namespace keel::segmentation
