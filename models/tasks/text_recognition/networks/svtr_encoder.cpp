// Du et al., 2022, "SVTR: Scene Text Recognition with a Single Visual Model". It matches MMOCR's
// SVTREncoder.
#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/conv_module.h"
#include "models/nn/fill.h"
#include "models/nn/transformer.h"
#include "models/ops/attention/attention.h"
#include "models/ops/resize/resample.h"
#include "models/tasks/text_recognition/networks/recognizer.h"
#include "models/tasks/text_recognition/parts.h"

namespace keel::text_recognition {
namespace {

// Attention over a whole map, or within a `window` around each pixel, and a feed-forward layer.
class SvtrBlock final : public MapLayer {
 public:
  /// Upstream's `prenorm` normalises after each sum, despite its name.
  SvtrBlock(const TransformerShape& shape, std::optional<Size> window, bool normalises_sums)
      : shape_(shape),
        window_(window),
        normalises_sums_(normalises_sums),
        mixer_norm_(add<LayerNorm>("norm1", shape.width, shape.norm_eps)) {
    const auto mixer = add<Layer>("mixer");
    qkv_ = mixer->add<Linear>("qkv", shape.width, 3 * shape.width, shape.has_qkv_bias);
    projection_ = mixer->add<Linear>("proj", shape.width, shape.width);
    feed_forward_norm_ = add<LayerNorm>("norm2", shape.width, shape.norm_eps);
    const auto layers = add<Layer>("mlp");
    widen_ = layers->add<Linear>("fc1", shape.width, shape.hidden_width);
    narrow_ = layers->add<Linear>("fc2", shape.hidden_width, shape.width);
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    at::Tensor tokens = as_tokens(maps);
    const auto join = [&](const LayerNorm& norm, const auto& branch) {
      const at::Tensor output = branch(normalises_sums_ ? tokens : norm.forward(tokens, context));
      tokens = add_branch(tokens, {norm, output, shape_.drop_path_rate}, context);
      if (normalises_sums_) tokens = norm.forward(tokens, context);
    };
    join(*mixer_norm_, [&](const at::Tensor& x) { return mix(x, maps, context); });
    join(*feed_forward_norm_, [&](const at::Tensor& x) {
      const at::Tensor hidden =
          drop_in(*widen_, at::gelu(widen_->forward(x, context)), shape_.dropout, context);
      return drop_in(*narrow_, narrow_->forward(hidden, context), shape_.dropout, context);
    });
    return context.output(*this, as_maps(tokens, maps));
  }

 private:
  // [pixels, pixels]: whether two are within a window of one another. Upstream stores this mask,
  // with infinities.
  at::Tensor neighbours(const at::Tensor& maps) const {
    const auto along = [&](std::int64_t axis, std::int64_t side) {
      const at::Tensor places = at::arange(maps.size(axis), maps.options().dtype(at::kLong));
      return (places.unsqueeze(1) - places).abs() <= side / 2;
    };
    const at::Tensor both =
        along(2, window_->height).unsqueeze(1).unsqueeze(3) & along(3, window_->width).unsqueeze(1);
    return both.flatten(2).flatten(0, 1);
  }

  at::Tensor mix(const at::Tensor& tokens, const at::Tensor& maps,
                 const ForwardContext& context) const {
    const std::vector<at::Tensor> parts = qkv_->forward(tokens, context)
                                              .unflatten(2, {3, shape_.heads, -1})
                                              .transpose(1, 3)
                                              .unbind(2);
    const at::Tensor mixed =
        attend({parts[0], parts[1], parts[2], {}, window_ ? neighbours(maps) : at::Tensor()},
               is_training() ? shape_.attention_dropout : 0, context.key.fold(qkv_->path()),
               context.compute);
    return drop_in(*projection_, projection_->forward(mixed.transpose(1, 2).flatten(2), context),
                   shape_.dropout, context);
  }

  TransformerShape shape_;
  std::optional<Size> window_;
  bool normalises_sums_;
  std::shared_ptr<LayerNorm> mixer_norm_;
  std::shared_ptr<Linear> qkv_;
  std::shared_ptr<Linear> projection_;
  std::shared_ptr<LayerNorm> feed_forward_norm_;
  std::shared_ptr<Linear> widen_;
  std::shared_ptr<Linear> narrow_;
};

// Halves a map's height.
class RowMerging final : public MapLayer {
 public:
  RowMerging(std::int64_t in_channels, std::int64_t out_channels)
      : conv_(add<Conv2d>("conv", ConvShape{in_channels, out_channels, 3, {2, 1}},
                          ConvStyle{.bias = true})),
        norm_(add<LayerNorm>("norm", out_channels, 1e-5)) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    return as_maps(norm_->forward(as_pixels(conv_->forward(maps, context)), context));
  }

 private:
  std::shared_ptr<Conv2d> conv_;
  std::shared_ptr<LayerNorm> norm_;
};

class SvtrEncoder final : public Encoder {
 public:
  SvtrEncoder(const Options& options, std::int64_t channels)
      : init_(options),
        frames_(options.get_or<std::int64_t>("max_seq_len", 25, {1, 4096})),
        out_channels_(options.get_or<std::int64_t>("out_channels", 192, {1, 8192})),
        dropout_(options.get_or("drop_rate", 0.0, kDropRate)),
        last_dropout_(options.get_or("last_drop", 0.1, kDropRate)),
        normalises_sums_(options.get_or("prenorm", true)) {
    options.supports_only("in_channels", std::to_string(channels));
    options.supports_only("merging_types", "Conv");
    options.supports_only("qk_scale", "null");
    const auto widths = options.tuple<std::int64_t>("embed_dims", {64, 128, 256}, {4, 8192});
    const auto halvings = options.get_or<std::int64_t>("num_layers", 2, {2, 3});
    const std::int64_t stride = halvings == 2 ? 4 : 8;
    const auto sides = options.tuple<std::int64_t>("img_size", {32, 100}, {1, 4096});
    if (sides[0] % (4 * stride) != 0 || sides[1] % stride != 0)
      options.fail("img_size", fmt::format("must be multiples of {} and {}", 4 * stride, stride));
    size_ = {sides[0], sides[1]};
    positions_ = register_parameter(
        "absolute_pos_embed", at::empty({1, sides[0] / stride * (sides[1] / stride), widths[0]}));
    embedding_ = add<Layer>("patch_embed")->add<Sequential>("net");
    for (std::int64_t divisor = stride / 2; divisor > 0; divisor /= 2) {
      const ConvShape shape{std::exchange(channels, widths[0] / divisor), widths[0] / divisor, 3,
                            2};
      embedding_->append(std::make_shared<ConvModule>(shape, NormConfig{}, Activation::gelu),
                         fmt::format("ConvModule{}", embedding_->steps().size()));
    }
    add_stages(options, widths);
    norm_ = add<LayerNorm>("layer_norm", widths.back(), 1e-6);
    last_ = add<Conv2d>("last_conv", ConvShape{widths.back(), out_channels_, 1},
                        ConvStyle{.activation = Activation::hardswish});
  }

  std::int64_t out_channels() const override { return out_channels_; }
  std::optional<std::int64_t> frame_count() const override { return frames_; }

  void check_size(Size size) const override {
    if (size == size_) return;
    throw InputError("SVTREncoder takes images of {} x {}, its img_size, and not of {} x {}",
                     size_.width, size_.height, size.width, size.height);
  }

  // Upstream means to draw the positions and the linear weights anew, and its calls do nothing.
  void reset(RandomKey /*key*/) override { positions_.zero_(); }
  void initialize(const InitContext& context) override {
    for (const Layer* layer : descendants()) {
      const TensorMap own = layer->weights();
      if (dynamic_cast<const Linear*>(layer) && own.contains("bias")) own.at("bias").zero_();
      if (!dynamic_cast<const Conv2d*>(layer)) continue;
      fill_normal(own.at("weight"), 0, std::sqrt(2 / fan_out(own.at("weight"))),
                  context.key.fold(layer->path()));
    }
    init_.apply(*this, context);
  }

  at::Tensor forward(const at::Tensor& images, const at::Tensor& /*shares*/,
                     const ForwardContext& context) const override {
    at::Tensor maps = embedding_->forward(images, context);
    maps = as_maps(drop_in(*embedding_, as_tokens(maps) + positions_, dropout_, context), maps);
    for (const auto& step : steps_) maps = step->forward(maps, context);
    if (!normalises_sums_) maps = norm_->forward(maps, context, {});
    maps =
        last_->forward(adaptive_average_pool(maps, {1, frames_}, context.compute.tuned), context);
    return drop_in(*this, maps, last_dropout_, context);
  }

 private:
  void add_stages(const Options& options, const std::vector<std::int64_t>& widths) {
    using Sizes = std::vector<std::vector<std::int64_t>>;
    const auto depths = options.tuple<std::int64_t>("depth", {3, 6, 3}, {1, 64});
    const auto heads = options.tuple<std::int64_t>("num_heads", {2, 4, 8}, kCount);
    const auto windows = options.tuple("window_size", Sizes(3, {7, 11}), {1, 255});
    const std::int64_t total = c10::sum_integers(depths);
    std::vector<std::string> mixers(6, "Local");
    mixers.resize(total, "Global");
    mixers = options.tuple("mixer_types", mixers);
    const double widening = options.get_or("mlp_ratio", 4.0, {0.25, 16});
    DepthRates rates(options, 0.1, total);
    TransformerShape shape{0, 0, 0, options.get_or("qkv_bias", true), 1e-6};
    shape.attention_dropout = options.get_or("attn_drop_rate", 0.0, kDropRate);
    shape.dropout = dropout_;
    auto mixer = mixers.begin();
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] % heads[i] != 0) options.fail("num_heads", "must each divide their embed_dims");
      if (windows[i].size() != 2 || windows[i][0] * windows[i][1] % 2 == 0)
        options.fail("window_size", "must be three pairs of odd numbers");
      if (i > 0)
        steps_.push_back(add<RowMerging>(fmt::format("downsample{}", i), widths[i - 1], widths[i]));
      shape.width = widths[i];
      shape.heads = heads[i];
      shape.hidden_width = static_cast<std::int64_t>(widening * static_cast<double>(widths[i]));
      const auto blocks = add<MapLayers>(fmt::format("blocks{}", i + 1));
      for (std::int64_t j = 0; j < depths[i]; ++j, ++mixer) {
        if (*mixer != "Local" && *mixer != "Global")
          options.fail("mixer_types", "must each be Local or Global");
        shape.drop_path_rate = rates.next();
        const auto window =
            *mixer == "Local" ? std::optional(Size{windows[i][0], windows[i][1]}) : std::nullopt;
        steps_.push_back(blocks->emplace<SvtrBlock>(shape, window, normalises_sums_));
      }
    }
  }

  InitConfig init_;
  std::int64_t frames_;
  std::int64_t out_channels_;
  double dropout_;
  double last_dropout_;
  bool normalises_sums_;
  Size size_{};
  at::Tensor positions_;
  std::shared_ptr<Sequential> embedding_;
  std::vector<std::shared_ptr<MapLayer>> steps_;
  std::shared_ptr<LayerNorm> norm_;
  std::shared_ptr<Conv2d> last_;
};

}  // namespace

void register_svtr_encoder(Registry& registry) {
  registry.add<Encoder, SvtrEncoder>("mmocr.SVTREncoder");
}

}  // namespace keel::text_recognition
