// Zhang et al., 2018, "Context Encoding for Semantic Segmentation". It matches MMSegmentation's
// EncHead.
#include <cmath>

#include "models/nn/branches.h"
#include "models/nn/fill.h"
#include "models/nn/linear.h"
#include "models/tasks/segmentation/fields.h"
#include "models/tasks/segmentation/networks/decode_head.h"

namespace keel::segmentation {
namespace {

// Shares each pixel out among learnt codewords, and sums what it differs from each by.
class Codebook final : public Layer {
 public:
  Codebook(std::int64_t channels, std::int64_t count)
      : words_(register_parameter("codewords", at::empty({count, channels}))),
        scales_(register_parameter("scale", at::empty({count}))) {}

  void reset(RandomKey key) override {
    const double bound = 1 / std::sqrt(static_cast<double>(words_.numel()));
    fill_uniform(words_, -bound, bound, key.fold("codewords"));
    fill_uniform(scales_, -1, 0, key.fold("scale"));
  }

  /// [N, codewords, C]. The squares are multiplied out, so no tensor holds every difference.
  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const at::Tensor pixels = as_tokens(maps).to(words_.dtype());
    const at::Tensor distances =
        pixels.square().sum(2, true) - 2 * pixels.matmul(words_.t()) + words_.square().sum(1);
    const at::Tensor shares = (scales_ * distances).softmax(2).mT();
    return context.output(*this, shares.bmm(pixels) - shares.sum(2, true) * words_);
  }

 private:
  at::Tensor words_;
  at::Tensor scales_;
};

// Gates the channels by a code of the whole image, which also learns which classes the image has.
class EncodingHead final : public DecodeHead {
 public:
  EncodingHead(const Options& options, const Context& context)
      : DecodeHead(options, context, Maps::several),
        bottleneck_(add_conv(*this, "bottleneck", in_channels().back(), 3)) {
    options.supports_only("add_lateral", "false");
    const auto count = options.get_or<std::int64_t>("num_codes", 32, {1, 1024});
    const auto module = add<Layer>("enc_module");
    projection_ = add_conv(*module, "encoding_project", channels(), 1);
    const auto encoding = module->add<Layer>("encoding");
    codebook_ = encoding->add<Codebook>("0", channels(), count);
    norm_ = encoding->adopt("1", FeatureNorm::make(count, convs().norm.value_or(NormConfig{})));
    gate_ = module->add<Layer>("fc")->add<Linear>("0", channels(), channels());
    if (!options.get_or("use_se_loss", true)) {
      options.inapplicable({"loss_se_decode"});
      return;
    }
    const Options loss = options.section("loss_se_decode");
    loss.one_of("type", {"CrossEntropyLoss"});
    loss.supports_only("use_sigmoid", "true");
    presence_weight_ =
        loss.get_or("loss_weight", options.has("loss_se_decode") ? 1.0 : 0.2, kNonNegative);
    presence_ = add<Linear>("se_layer", channels(), rules().class_count);
    presence_->class_rows = ClassRows{};
  }

  Result train_step(const Features& features, const at::Tensor& mask,
                    const ForwardContext& context) const override {
    const auto [map, code] = encode(choose(features, context).back(), context);
    const at::Tensor logits = classify(map, context);
    Result result{logits, losses_of(logits, mask, context)};
    if (!presence_) return result;
    const at::Tensor scores = presence_->forward(code, context).to(context.compute.weight_dtype());
    const at::Tensor present =
        scores.new_zeros({mask.size(0), kVoid + 1}).scatter_(1, mask.flatten(1).to(at::kLong), 1);
    result.losses["loss_se"] = presence_weight_ * at::binary_cross_entropy_with_logits(
                                                      scores, present.narrow(1, 0, scores.size(1)));
    return result;
  }

 private:
  std::pair<at::Tensor, at::Tensor> encode(const at::Tensor& input,
                                           const ForwardContext& context) const {
    const at::Tensor map = bottleneck_->forward(input, context);
    const at::Tensor sums = codebook_->forward(projection_->forward(map, context), context);
    const at::Tensor code =
        norm_->forward(sums.unsqueeze(3), context, {.activation = Activation::relu}).mean({1, 3});
    const at::Tensor gains = 1 + gate_->forward(code, context).sigmoid();
    return {(map * gains.to(map.dtype()).view({map.size(0), -1, 1, 1})).relu(), code};
  }

  at::Tensor decode(Features maps, const ForwardContext& context) const override {
    return encode(maps.back(), context).first;
  }

  std::shared_ptr<ConvModule> bottleneck_;
  std::shared_ptr<ConvModule> projection_;
  std::shared_ptr<Codebook> codebook_;
  std::shared_ptr<FeatureNorm> norm_;
  std::shared_ptr<Linear> gate_;
  std::shared_ptr<Linear> presence_;
  double presence_weight_ = 0;
};

}  // namespace

void register_encoding_head(Registry& registry) { add_head<EncodingHead>(registry, "EncHead"); }

}  // namespace keel::segmentation
