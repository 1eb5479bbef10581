// Heads that bring every map to the finest one's size. They match MMSegmentation's SegformerHead
// and FPNHead:
// Xie et al., 2021, "SegFormer: Simple and Efficient Design for Semantic Segmentation with
// Transformers".
// Kirillov et al., 2019, "Panoptic Feature Pyramid Networks".
#include <algorithm>
#include <bit>

#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/networks/decode_head.h"

namespace keel::segmentation {
namespace {

class SegformerHead final : public DecodeHead {
 public:
  SegformerHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::several), levels_(add<MapLayers>("convs")) {
    options.supports_only("interpolate_mode", "bilinear");
    for (const std::int64_t in : in_channels())
      levels_->append(convs().make_pointwise(in, channels()));
    fusion_ = add<ConvModule>("fusion_conv",
                              ConvShape{channels() * std::ssize(in_channels()), channels(), 1},
                              convs().norm, Activation::relu);
  }

 private:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    for (std::size_t i = 0; i < maps.size(); ++i)
      maps[i] = levels_->at(i).forward(maps[i], context);
    return fusion_->forward(JoinedMaps{maps, rules().align_corners}, context);
  }

  std::shared_ptr<MapLayers> levels_;
  std::shared_ptr<ConvModule> fusion_;
};

// Each map is convolved and doubled in size until it has the finest stride, and all are added up.
class SemanticFpnHead final : public DecodeHead {
 public:
  SemanticFpnHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::several) {
    if (!options.has("feature_strides")) options.fail_missing("feature_strides");
    const auto strides = options.tuple("feature_strides", in_channels(), {1, 1024});
    if (std::ranges::min(strides) != strides[0])
      options.fail("feature_strides", "must start with the smallest");
    const auto list = add<Layer>("scale_heads");
    for (std::size_t i = 0; i < strides.size(); ++i) {
      Layer& owner = *list->add<Layer>(std::to_string(i));
      Level& level = levels_.emplace_back(strides[i] != strides[0]);
      const auto ratio = static_cast<std::uint64_t>(strides[i] / strides[0]);
      for (std::int64_t j = 0; j < std::max<std::int64_t>(std::bit_width(ratio) - 1, 1); ++j) {
        level.convs.push_back(
            add_conv(owner, std::to_string(2 * j), j == 0 ? in_channels()[i] : channels(), 3));
      }
    }
  }

 private:
  struct Level {
    bool doubles;
    std::vector<std::shared_ptr<ConvModule>> convs{};
  };

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    at::Tensor sum;
    for (std::size_t i = 0; i < maps.size(); ++i) {
      at::Tensor x = maps[i];
      for (const auto& conv : levels_[i].convs) {
        x = conv->forward(x, context);
        if (!levels_[i].doubles) continue;
        x = resize_bilinear(x, {2 * x.size(2), 2 * x.size(3)}, rules().align_corners,
                            context.compute.tuned);
      }
      sum = sum.defined() ? sum + resize_like(x, sum, context) : x;
    }
    return sum;
  }

  std::vector<Level> levels_;
};

}  // namespace

void register_multi_level_heads(Registry& registry) {
  add_head<SegformerHead>(registry, "SegformerHead");
  add_head<SemanticFpnHead>(registry, "FPNHead");
}

}  // namespace keel::segmentation
