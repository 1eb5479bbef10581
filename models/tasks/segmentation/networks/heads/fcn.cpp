// Long et al., 2015, "Fully Convolutional Networks for Semantic Segmentation". It matches
// MMSegmentation's FCNHead, and the heads that put a block of context between its two convolutions:
// NLHead, DNLHead, GCHead and CCHead.
#include "models/nn/context_blocks.h"
#include "models/tasks/segmentation/networks/decode_head.h"

namespace keel::segmentation {
namespace {

class FcnHead final : public DecodeHead {
 public:
  enum class Block : std::uint8_t { none, non_local, disentangled, global_context, criss_cross };

  FcnHead(const Options& options, const Context& context, Block block)
      : DecodeHead(options, context, Maps::one) {
    const auto count =
        block == Block::none ? options.get_or<std::int64_t>("num_convs", 2, {0, 64}) : 2;
    const auto kernel_size = options.get_or<std::int64_t>("kernel_size", 3, {1, 31});
    const auto dilation = options.get_or<std::int64_t>("dilation", 1, {1, 64});
    const std::int64_t given = in_channels().front();
    if (kernel_size % 2 == 0) options.fail("kernel_size", "must be odd");
    if (count == 0 && given != channels()) {
      options.fail("channels", fmt::format("must be {}, as in_channels, if num_convs is 0", given));
    }
    const auto convs = add<Layer>("convs");
    for (std::int64_t i = 0; i < count; ++i) {
      steps_.push_back(
          add_conv(*convs, std::to_string(i), i == 0 ? given : channels(), kernel_size, dilation));
    }
    if (options.get_or("concat_input", true)) {
      joiner_ = add_conv(*this, "conv_cat", given + channels(), kernel_size);
    }
    if (block == Block::none) return;
    const auto repeats =
        block == Block::criss_cross ? options.get_or<std::int64_t>("recurrence", 2, {1, 16}) : 1;
    steps_.insert(steps_.begin() + 1, repeats, add_block(options, block));
  }

 private:
  std::shared_ptr<MapLayer> add_block(const Options& options, Block block) {
    if (block == Block::non_local)
      return add<NonLocal>("nl_block", options, channels(), convs().norm, std::nullopt);
    if (block == Block::disentangled) {
      return add<NonLocal>("dnl_block", options, channels(), convs().norm,
                           options.get_or("temperature", 0.05, kPositive));
    }
    if (block == Block::global_context) return add<GlobalContext>("gc_block", options, channels());
    if (channels() < 8) options.fail("channels", "must be at least 8");
    return add<CrissCross>("cca", channels());
  }

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    at::Tensor x = maps.front();
    for (const auto& step : steps_) x = step->forward(x, context);
    return joiner_ ? joiner_->forward(at::cat({maps.front(), x}, 1), context) : x;
  }

  std::vector<std::shared_ptr<MapLayer>> steps_;
  std::shared_ptr<ConvModule> joiner_;
};

}  // namespace

void register_fcn_heads(Registry& registry) {
  using Block = FcnHead::Block;
  add_head<FcnHead>(registry, "FCNHead", Block::none);
  add_head<FcnHead>(registry, "NLHead", Block::non_local);
  add_head<FcnHead>(registry, "DNLHead", Block::disentangled);
  add_head<FcnHead>(registry, "GCHead", Block::global_context);
  add_head<FcnHead>(registry, "CCHead", Block::criss_cross);
}

}  // namespace keel::segmentation
