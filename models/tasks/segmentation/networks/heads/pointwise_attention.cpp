// Zhao et al., 2018, "PSANet: Point-wise Spatial Attention Network for Scene Parsing". It matches
// MMSegmentation's PSAHead.
#include "models/nn/branches.h"
#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/networks/decode_head.h"
#include "runtime/model/tracing.h"

namespace keel::segmentation {
namespace {

// Each pixel scores the pixels in a window around it twice: for what it collects from them, and for
// what it hands to them.
class PointwiseAttentionHead final : public DecodeHead {
 public:
  PointwiseAttentionHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::one),
        shrinking_(options.get_or<std::int64_t>("shrink_factor", 2, {1, 64})) {
    options.supports_only("psa_type", "bi-direction");
    options.supports_only("compact", "false");
    options.supports_only("psa_softmax", "true");
    options.supports_only("normalization_factor", "1");
    if (!options.has("mask_size")) options.fail_missing("mask_size");
    window_ = options.tuple<std::int64_t>("mask_size", {1, 1}, {1, 512});
    const std::int64_t given = in_channels().front();
    for (const std::string suffix : {"", "_p"}) {
      const auto narrow = add_conv(*this, "reduce" + suffix, given, 1);
      const auto scores = add<Sequential>("attention" + suffix);
      scores->append(convs().make_pointwise(channels(), channels()));
      scores->emplace<Conv2d>(ConvShape{channels(), window_[0] * window_[1], 1});
      directions_.emplace_back(narrow, scores, /*hands_out=*/!suffix.empty());
    }
    // Upstream pads this 1x1 convolution.
    projection_ = add<ConvModule>("proj", ConvShape{2 * channels(), given, 1, 1, 1, 1},
                                  convs().norm, convs().activation);
    bottleneck_ = add_conv(*this, "bottleneck", 2 * given, 3);
  }

 private:
  struct Direction {
    std::shared_ptr<ConvModule> narrow;
    std::shared_ptr<Sequential> scores;
    bool hands_out;
  };

  // [N, pixels, pixels]: each pixel's score for each other one, which is 0 outside its window.
  at::Tensor between_pixels(const at::Tensor& scores) const {
    const auto places_along = [&](std::int64_t axis) {
      const at::Tensor steps = at::arange(scores.size(2 + axis), scores.options().dtype(at::kLong));
      return steps - steps.unsqueeze(1) + (window_[axis] - 1) / 2;
    };
    const at::Tensor rows = places_along(0).unsqueeze(1).unsqueeze(3);
    const at::Tensor columns = places_along(1).unsqueeze(1);
    const auto of_pairs = [](const at::Tensor& values) { return values.flatten(2).flatten(0, 1); };
    const at::Tensor is_inside =
        of_pairs((rows >= 0) & (rows < window_[0]) & (columns >= 0) & (columns < window_[1]));
    const at::Tensor places = of_pairs(rows * window_[1] + columns) * is_inside;
    return as_tokens(scores).gather(2, places.expand({scores.size(0), -1, -1})) * is_inside;
  }

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    const at::Tensor& input = maps.front();
    const bool tuned = context.compute.tuned;
    note_choice_by_size();
    const bool is_uneven = input.size(2) % shrinking_ != 0 && input.size(3) % shrinking_ != 0;
    const bool aligns = shrinking_ == 1 ? rules().align_corners : is_uneven;
    const auto shrunk = [&](std::int64_t axis) {
      return std::max(input.size(axis) / shrinking_ + (is_uneven ? 1 : 0), 1L);
    };
    Features parts;
    for (const auto& [narrow, scores, hands_out] : directions_) {
      const at::Tensor map =
          resize_bilinear(narrow->forward(input, context), {shrunk(2), shrunk(3)}, aligns, tuned);
      const at::Tensor pairs = between_pixels(scores->forward(map, context));
      const at::Tensor shares = (hands_out ? pairs.mT() : pairs).softmax(2).to(map.dtype());
      parts.push_back(as_maps(shares.bmm(as_tokens(map)), map));
    }
    const at::Tensor mixed = projection_->forward(join_channels(parts, context), context);
    return bottleneck_->forward(
        join_channels({input, resize_bilinear(mixed, map_size(input), aligns, tuned)}, context),
        context);
  }

  std::int64_t shrinking_;
  std::vector<std::int64_t> window_;
  std::vector<Direction> directions_;
  std::shared_ptr<ConvModule> projection_;
  std::shared_ptr<ConvModule> bottleneck_;
};

}  // namespace

void register_pointwise_attention_head(Registry& registry) {
  add_head<PointwiseAttentionHead>(registry, "PSAHead");
}

}  // namespace keel::segmentation
