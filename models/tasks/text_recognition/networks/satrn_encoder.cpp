// Lee et al., 2020, "On Recognizing Texts of Arbitrary Shapes with 2D Self-Attention". It matches
// MMOCR's ShallowCNN and SATRNEncoder.
#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/conv_module.h"
#include "models/ops/conv/pooling.h"
#include "models/tasks/text_recognition/networks/recognizer.h"
#include "models/tasks/text_recognition/networks/text_attention.h"
#include "models/tasks/text_recognition/parts.h"

namespace keel::text_recognition {
namespace {

class ShallowCnn final : public Backbone {
 public:
  ShallowCnn(const Options& options, const Context& context)
      : init_(options, "{type: Kaiming, layer: Conv2d}"),
        channels_(options.get_or<std::int64_t>("hidden_dim", 512, {2, 8192})),
        first_(add<ConvModule>("conv1", ConvShape{context.in_channels, channels_ / 2, 3},
                               NormConfig{}, Activation::relu)),
        second_(add<ConvModule>("conv2", ConvShape{channels_ / 2, channels_, 3}, NormConfig{},
                                Activation::relu)) {
    options.supports_only("input_channels", std::to_string(context.in_channels));
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::vector<std::int64_t> out_channels() const override { return {channels_}; }

  void check_size(at::IntArrayRef size) const override {
    if (size[0] < 4 || size[1] < 4)
      throw InputError("ShallowCNN needs images of at least 4 x 4 pixels");
  }

  Features forward(const at::Tensor& images, const ForwardContext& context) const override {
    const auto halve = [&](const at::Tensor& maps) {
      return max_pool(maps, {2, 2}, context.compute);
    };
    return {halve(second_->forward(halve(first_->forward(images, context)), context))};
  }

 private:
  InitConfig init_;
  std::int64_t channels_;
  std::shared_ptr<ConvModule> first_;
  std::shared_ptr<ConvModule> second_;
};

// Adds the codes of each pixel's row and column, weighted by what the whole map holds.
class AdaptivePositions final : public MapLayer {
 public:
  AdaptivePositions(std::int64_t width, std::int64_t positions)
      : rows_(register_buffer("h_position_encoder", at::empty({1, width, positions, 1}))),
        columns_(register_buffer("w_position_encoder", at::empty({1, width, 1, positions}))),
        row_weights_(add_weights("h_scale", width)),
        column_weights_(add_weights("w_scale", width)) {}

  void reset(RandomKey /*key*/) override {
    const at::Tensor table = sinusoid_table(rows_.size(2), rows_.size(1)).t();
    rows_.copy_(table.unsqueeze(2));
    columns_.copy_(table.unsqueeze(1));
  }
  void initialize(const InitContext& context) override {
    InitConfig::from_yaml("{type: Xavier, layer: Conv2d}").apply(*this, context);
  }

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor means = maps.mean({2, 3}, /*keepdim=*/true);
    return maps + row_weights_->forward(means, context) * rows_.narrow(2, 0, maps.size(2)) +
           column_weights_->forward(means, context) * columns_.narrow(3, 0, maps.size(3));
  }

 private:
  std::shared_ptr<Sequential> add_weights(const std::string& name, std::int64_t width) {
    auto list = add<Sequential>(name);
    const ConvShape shape{width, width, 1};
    list->append(std::make_shared<Conv2d>(shape, ConvStyle{true, Activation::relu}), "0");
    list->append(std::make_shared<Conv2d>(shape, ConvStyle{true, Activation::sigmoid}), "2");
    return list;
  }

  at::Tensor rows_;
  at::Tensor columns_;
  std::shared_ptr<Sequential> row_weights_;
  std::shared_ptr<Sequential> column_weights_;
};

// A transformer's block whose feed-forward layer sees each pixel's neighbours.
class SatrnBlock final : public Layer {
 public:
  explicit SatrnBlock(const TextTransformerShape& shape)
      : attention_norm_(add<LayerNorm>("norm1", shape.width, 1e-5)),
        attention_(add<TextAttention>("attn", shape)),
        feed_forward_norm_(add<LayerNorm>("norm2", shape.width, 1e-5)),
        feed_forward_(add<Sequential>("feed_forward")) {
    const ConvModuleConfig convs{NormConfig{}, Activation::relu};
    const std::int64_t hidden = shape.hidden_width;
    feed_forward_->append(convs.make_pointwise(shape.width, hidden), "conv1");
    feed_forward_->append(convs.make({hidden, hidden, 3, 1, 1, 1, hidden}), "depthwise_conv");
    feed_forward_->append(convs.make_pointwise(hidden, shape.width), "conv2");
  }

  at::Tensor forward(const at::Tensor& maps, const at::Tensor& visible,
                     const ForwardContext& context) const {
    const at::Tensor normed = attention_norm_->forward(as_tokens(maps), context);
    const at::Tensor x =
        maps + as_maps(attention_->forward(normed, attention_->remember(normed, context), visible,
                                           context),
                       maps);
    return context.output(
        *this, x + feed_forward_->forward(feed_forward_norm_->forward(x, context, {}), context));
  }

 private:
  std::shared_ptr<LayerNorm> attention_norm_;
  std::shared_ptr<TextAttention> attention_;
  std::shared_ptr<LayerNorm> feed_forward_norm_;
  std::shared_ptr<Sequential> feed_forward_;
};

class SatrnEncoder final : public Encoder {
 public:
  SatrnEncoder(const Options& options, std::int64_t channels)
      : init_(options),
        shape_(TextTransformerShape::read(options, channels)),
        longest_side_(options.get_or<std::int64_t>("n_position", 100, {1, 16384})),
        positions_(add<AdaptivePositions>("position_enc", channels, longest_side_)) {
    const auto list = add<Layer>("layer_stack");
    blocks_.resize(options.get_or<std::int64_t>("n_layers", 12, {1, 256}));
    for (std::size_t i = 0; i < blocks_.size(); ++i)
      blocks_[i] = list->add<SatrnBlock>(std::to_string(i), shape_);
    norm_ = add<LayerNorm>("layer_norm", channels, 1e-5);
  }

  void initialize(const InitContext& context) override { init_.apply(*this, context); }
  std::int64_t out_channels() const override { return shape_.width; }

  void check_size(Size size) const override {
    if (std::max(size.height, size.width) <= longest_side_) return;
    throw InputError(
        "the encoder's maps of {} x {} are larger than its n_position, {}\nMake the images "
        "smaller.",
        size.width, size.height, longest_side_);
  }

  at::Tensor forward(const at::Tensor& maps, const at::Tensor& shares,
                     const ForwardContext& context) const override {
    check_size({maps.size(2), maps.size(3)});
    const at::Tensor visible = within_shares(shares, maps.size(3))
                                   .repeat({1, maps.size(2)})
                                   .view({maps.size(0), 1, 1, -1});
    at::Tensor x =
        drop_in(*positions_, positions_->forward(maps, context), shape_.dropout, context);
    for (const auto& block : blocks_) x = block->forward(x, visible, context);
    return norm_->forward(x, context, {});
  }

 private:
  InitConfig init_;
  TextTransformerShape shape_;
  std::int64_t longest_side_;
  std::shared_ptr<AdaptivePositions> positions_;
  std::vector<std::shared_ptr<SatrnBlock>> blocks_;
  std::shared_ptr<LayerNorm> norm_;
};

}  // namespace

void register_satrn_encoder(Registry& registry) {
  registry.add<Backbone, ShallowCnn>("mmocr.ShallowCNN");
  registry.add<Encoder, SatrnEncoder>("mmocr.SATRNEncoder");
}

}  // namespace keel::text_recognition
