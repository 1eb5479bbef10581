// Carion et al., 2020, "End-to-End Object Detection with Transformers". It matches MMDetection's
// DETR and DETRHead.
#include "models/nn/embedding.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/detr/layers.h"
#include "models/tasks/detection/networks/detr/positions.h"
#include "models/tasks/detection/networks/detr/query_head.h"

namespace keel::detection {
namespace {

// All layers of the decoder share its weights.
class DetrHead final : public QueryHead {
 public:
  DetrHead(const Options& options, const Context& context)
      : QueryHead(options, context, Defaults(kDefaults)),
        classes_(add<Linear>("fc_cls", context.width, logit_count())) {
    classes_->class_rows = logit_rows();
    // These are the names of MMCV's FFN.
    const auto hidden = add<Layer>("reg_ffn")->add<Layer>("layers");
    for (std::int64_t i = 0; i + 1 < box_depth(); ++i) {
      boxes_.add(*hidden->add<Layer>(std::to_string(i)), "0", context.width, context.width);
    }
    boxes_.add(*hidden, std::to_string(box_depth() - 1), context.width, context.width);
    boxes_.add(*this, "fc_reg", context.width, 4);
  }

  at::Tensor logits(std::size_t /*layer*/, const at::Tensor& tokens,
                    const ForwardContext& context) const override {
    return classes_->forward(tokens, context).to(tokens.dtype());
  }
  at::Tensor deltas(std::size_t /*layer*/, const at::Tensor& tokens,
                    const ForwardContext& context) const override {
    return boxes_.forward(tokens, context);
  }

 private:
  static constexpr const char* kDefaults = R"(
assigner:
  type: HungarianAssigner
  match_costs:
    - {type: ClassificationCost}
    - {type: BBoxL1Cost, weight: 5, box_format: xywh}
    - {type: IoUCost, weight: 2}
loss_cls: {type: CrossEntropyLoss, class_weight: 1, bg_cls_weight: 0.1}
loss_bbox: {type: L1Loss, loss_weight: 5}
loss_iou: {type: GIoULoss, loss_weight: 2})";

  std::shared_ptr<Linear> classes_;
  Perceptron boxes_;
};

// Learnt queries attend to the coarsest map.
class Detr final : public Detector {
 public:
  Detr(const Options& options, const Context& context)
      : Detector(options, context),
        positions_(options.section("positional_encoding"), channels().back()) {
    const std::int64_t width = channels().back();
    auto decoder = std::make_unique<DetrStack>(options.section("decoder"),
                                               std::vector(2, AttentionKind::dense), width, 1);
    head_ = adopt("bbox_head", context.registry.build<QueryHead>(
                                   options.section("bbox_head"),
                                   {context.registry, context.data.classes, width, decoder->depth(),
                                    options.section("train_cfg"), options.section("test_cfg")},
                                   "DETRHead"));
    encoder_ = add<DetrStack>("encoder", options.section("encoder"),
                              std::vector{AttentionKind::dense}, width, 1);
    decoder_ = adopt("decoder", std::move(decoder));
    options.section("decoder").supports_only("post_norm_cfg", "{type: LN}");
    norm_ = decoder_->add<LayerNorm>("post_norm", width, 1e-5);
    queries_ = add<Embedding>("query_embedding",
                              options.get_or<std::int64_t>("num_queries", 100, {1, 1e5}), width);
  }

  std::int64_t class_count() const override { return head_->class_count(); }

 private:
  // The guesses of the decoder's layers, or of only the last, by the prefixes of their losses.
  Named<Guesses> guess(const Features& maps, const ImageMetas& images, bool every_layer,
                       const ForwardContext& context) const {
    const c10::ScalarType dtype = context.compute.weight_dtype();
    const at::Tensor is_real = real_pixels(maps.back(), images);
    const Keys memory = encoder_->encode(
        {maps.back().permute({0, 2, 3, 1}).flatten(1, 2).to(dtype),
         positions_.encode(is_real, dtype), is_real.view({is_real.size(0), 1, 1, -1})},
        {}, context);
    const at::Tensor positions = queries_->table().expand({is_real.size(0), -1, -1});
    at::Tensor tokens = at::zeros_like(positions);
    Named<Guesses> sets;
    for (std::size_t i = 0; i < decoder_->depth(); ++i) {
      tokens = decoder_->run_layer(i, {tokens, positions}, {}, memory, context);
      if (!every_layer && i + 1 < decoder_->depth()) continue;
      const at::Tensor hidden = norm_->forward(tokens, context);
      sets[QueryHead::loss_prefix(i, decoder_->depth())] = {
          head_->logits(i, hidden, context), head_->deltas(i, hidden, context).sigmoid()};
    }
    return sets;
  }

  ImageMetas::Extras extras() const override { return {}; }

  Fields head_outputs(const Features& maps, const ImageMetas& images,
                      const ForwardContext& context) const override {
    const auto [logits, boxes] =
        Guesses(guess(maps, images, /*every_layer=*/false, context).at(""));
    return {{"logits", logits}, {"boxes", boxes}};
  }

  Fields head_losses(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const override {
    return head_->matching_losses(guess(maps, images, /*every_layer=*/true, context), images);
  }

  Detections detect(const Features& maps, const ImageMetas& images,
                    const ForwardContext& context) const override {
    return head_->detect(guess(maps, images, /*every_layer=*/false, context).at(""), images);
  }

  SinePositions positions_;
  std::shared_ptr<QueryHead> head_;
  std::shared_ptr<DetrStack> encoder_;
  std::shared_ptr<DetrStack> decoder_;
  std::shared_ptr<LayerNorm> norm_;
  std::shared_ptr<Embedding> queries_;
};

}  // namespace

void register_detr(Registry& registry) {
  registry.add<QueryHead, DetrHead>("mmdet.DETRHead");
  registry.add<Model, Detr>("mmdet.DETR");
}

}  // namespace keel::detection
