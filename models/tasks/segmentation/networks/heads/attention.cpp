// Heads built on attention. They match MMSegmentation's OCRHead, DAHead, ISAHead and ANNHead:
// Yuan et al., 2020, "Object-Contextual Representations for Semantic Segmentation".
// Fu et al., 2019, "Dual Attention Network for Scene Segmentation".
// Huang et al., 2019, "Interlaced Sparse Self-Attention for Semantic Segmentation".
// Zhu et al., 2019, "Asymmetric Non-local Neural Networks for Semantic Segmentation".
#include "models/nn/branches.h"
#include "models/nn/context_blocks.h"
#include "models/tasks/segmentation/networks/decode_head.h"
#include "models/tasks/segmentation/networks/heads/map_attention.h"
#include "runtime/core/timeline.h"

namespace keel::segmentation {
namespace {

using Values = MapAttention::Shape::Values;
constexpr Bounds kAttentionChannels{1, 8192};

// Each pixel attends to the classes, as the head before it found them.
class OcrHead final : public DecodeHead {
 public:
  OcrHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::one) {
    options.supports_only("scale", "1");
    const auto inner = options.get<std::int64_t>("ocr_channels", kAttentionChannels);
    attention_ = add<MapAttention>(
        "object_context_block",
        MapAttention::Shape{channels(), channels(), inner, channels(), 2, false, Values::modules},
        convs());
    joiner_ = add_conv(*attention_, "bottleneck", 2 * channels(), 1);
    bottleneck_ = add_conv(*this, "bottleneck", in_channels().front(), 3);
  }

  bool refines() const override { return true; }

 private:
  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    const at::Tensor pixels = bottleneck_->forward(maps.front(), context);
    const at::Tensor shares = resize_like(maps.back(), pixels, context).flatten(2).softmax(2);
    const at::Tensor classes =
        as_maps(shares.to(pixels.dtype()).bmm(as_tokens(pixels)).unsqueeze(2));
    return joiner_->forward(
        join_channels({attention_->forward(pixels, classes, context), pixels}, context), context);
  }

  std::shared_ptr<MapAttention> attention_;
  std::shared_ptr<ConvModule> joiner_;
  std::shared_ptr<ConvModule> bottleneck_;
};

// The sum of attention among pixels and attention among channels. Each also has losses of its own.
class DualAttentionHead final : public DecodeHead {
 public:
  DualAttentionHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::one) {
    const MapAttention::Shape shape{
        channels(),    channels(), options.get<std::int64_t>("pam_channels", kAttentionChannels),
        channels(),    0,          false,
        Values::direct};
    for (const std::string name : {"pam", "cam"}) {
      Path& path = paths_[name];
      path.before = add_conv(*this, name + "_in_conv", in_channels().front(), 3);
      if (name == "pam") path.attention = add<MapAttention>(name, shape, convs());
      Layer& owner = path.attention ? *path.attention : *add<Layer>(name);
      path.gain = owner.add<Scale>("gamma", "scale", at::IntArrayRef(), 0);
      path.after = add_conv(*this, name + "_out_conv", channels(), 3);
      path.classifier = add_classifier(name + "_conv_seg");
    }
  }

  Result train_step(const Features& features, const at::Tensor& mask,
                    const ForwardContext& context) const override {
    const at::Tensor input = choose(features, context).front();
    Result result;
    const auto add_losses = [&](const std::string& prefix, const at::Tensor& logits) {
      for (const auto& [name, term] : losses_of(logits, mask, context))
        result.losses[fmt::format("{}.{}", prefix, name)] = term;
    };
    at::Tensor sum;
    for (const auto& [name, path] : paths_) {
      const at::Tensor map = path.forward(input, context);
      add_losses(name, path.classifier->forward(drop(*path.classifier, map, context), context));
      sum = sum.defined() ? sum + map : map;
    }
    result.logits = classify(sum, context);
    add_losses("pam_cam", result.logits);
    return result;
  }

 private:
  struct Path {
    std::shared_ptr<ConvModule> before;
    /// Null for the attention among channels, which has no weights.
    std::shared_ptr<MapAttention> attention;
    std::shared_ptr<Scale> gain;
    std::shared_ptr<ConvModule> after;
    std::shared_ptr<Conv2d> classifier;

    at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const {
      const at::Tensor map = before->forward(input, context);
      const at::Tensor rows = map.flatten(2);
      const at::Tensor mixed =
          attention
              ? attention->forward(map, map, context)
              : (-rows.bmm(rows.mT())).softmax(2).to(rows.dtype()).bmm(rows).view(map.sizes());
      return after->forward(map + gain->factor() * mixed, context);
    }
  };

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    return paths_.at("pam").forward(maps.front(), context) +
           paths_.at("cam").forward(maps.front(), context);
  }

  Named<Path> paths_;
};

// Attention among the pixels that have the same place in their tiles, and then within each tile.
class InterlacedHead final : public DecodeHead {
 public:
  InterlacedHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::one),
        tile_(options.tuple<std::int64_t>("down_factor", {8, 8}, {1, 256})),
        first_(add_conv(*this, "in_conv", in_channels().front(), 3)),
        far_(add_relation(options, "global_relation")),
        near_(add_relation(options, "local_relation")),
        last_(add_conv(*this, "out_conv", 2 * channels(), 1)) {}

 private:
  struct Relation {
    std::shared_ptr<MapAttention> attention;
    std::shared_ptr<ConvModule> output;

    // Within the last two axes of pixels of [N, a, b, c, d, C].
    at::Tensor forward(const at::Tensor& groups, const ForwardContext& context) const {
      const at::Tensor maps = as_maps(groups.flatten(0, 2));
      return as_pixels(output->forward(attention->forward(maps, maps, context), context))
          .reshape(groups.sizes());
    }
  };

  Relation add_relation(const Options& options, const std::string& name) {
    const MapAttention::Shape shape{
        channels(),    channels(), options.get<std::int64_t>("isa_channels", kAttentionChannels),
        channels(),    2,          false,
        Values::direct};
    const auto attention = add<MapAttention>(name, shape, convs());
    return {attention, add_conv(*attention, "output_project", channels(), 1)};
  }

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    const at::Tensor map = first_->forward(maps.front(), context);
    const std::int64_t rows = divide_up(map.size(2), tile_[0]) * tile_[0] - map.size(2);
    const std::int64_t columns = divide_up(map.size(3), tile_[1]) * tile_[1] - map.size(3);
    const at::Tensor padded = at::constant_pad_nd(
        as_pixels(map), {0, 0, columns / 2, columns - columns / 2, rows / 2, rows - rows / 2});
    at::Tensor x = padded.unflatten(2, {-1, tile_[1]}).unflatten(1, {-1, tile_[0]});
    x = far_.forward(x.permute({0, 2, 4, 1, 3, 5}), context);
    x = near_.forward(x.permute({0, 3, 4, 1, 2, 5}), context);
    x = x.transpose(2, 3)
            .reshape(padded.sizes())
            .narrow(1, rows / 2, map.size(2))
            .narrow(2, columns / 2, map.size(3));
    return last_->forward(join_channels({as_maps(x), map}, context), context);
  }

  std::vector<std::int64_t> tile_;
  std::shared_ptr<ConvModule> first_;
  Relation far_;
  Relation near_;
  std::shared_ptr<ConvModule> last_;
};

// Attention to a few means of a map: from the last map to the one before it, and then to itself.
class AsymmetricHead final : public DecodeHead {
 public:
  AsymmetricHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::several) {
    if (in_channels().size() != 2) options.fail("in_index", "must choose two maps");
    options.supports_only("query_scales", "[1]");
    const std::int64_t high = in_channels()[1];
    const auto inner = options.get<std::int64_t>("project_channels", kAttentionChannels);
    const auto grids =
        options.get_or<std::vector<std::int64_t>>("key_pool_scales", {1, 3, 6, 8}, {1, 256});
    fusion_ =
        add_block("fusion", {high, in_channels()[0], inner, high, 1, false, Values::bare, grids},
                  Activation::none);
    bottleneck_ = add_conv(*this, "bottleneck", high, 3);
    own_ = add_block("context",
                     {channels(), channels(), inner, channels(), 1, true, Values::bare, grids},
                     convs().activation);
  }

 private:
  struct Block {
    std::shared_ptr<MapAttention> attention;
    std::shared_ptr<ConvModule> joiner;

    at::Tensor forward(const at::Tensor& queries, const at::Tensor& keys,
                       const ForwardContext& context) const {
      return joiner->forward(
          join_channels({attention->forward(queries, keys, context), queries}, context), context);
    }
  };

  Block add_block(const std::string& name, const MapAttention::Shape& shape,
                  Activation activation) {
    const auto owner = add<Layer>(name);
    return {owner->add<Layer>("stages")->add<MapAttention>("0", shape, convs()),
            owner->add<ConvModule>("bottleneck",
                                   ConvShape{2 * shape.out_channels, shape.out_channels, 1},
                                   convs().norm, activation)};
  }

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    const at::Tensor fused =
        drop(*bottleneck_, fusion_.forward(maps[1], maps[0], context), context);
    const at::Tensor map = bottleneck_->forward(fused, context);
    return own_.forward(map, map, context);
  }

  Block fusion_;
  std::shared_ptr<ConvModule> bottleneck_;
  Block own_;
};

}  // namespace

void register_attention_heads(Registry& registry) {
  add_head<OcrHead>(registry, "OCRHead");
  add_head<DualAttentionHead>(registry, "DAHead");
  add_head<InterlacedHead>(registry, "ISAHead");
  add_head<AsymmetricHead>(registry, "ANNHead");
}

}  // namespace keel::segmentation
