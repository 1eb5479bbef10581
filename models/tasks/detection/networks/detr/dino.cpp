// Zhang et al., 2023, "DINO: DETR with Improved DeNoising Anchor Boxes for End-to-End Object
// Detection". It matches MMDetection's DINO and DINOHead.
#include <cmath>
#include <limits>
#include <numbers>

#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/tasks/detection/networks/detector.h"
#include "models/tasks/detection/networks/detr/denoising.h"
#include "models/tasks/detection/networks/detr/layers.h"
#include "models/tasks/detection/networks/detr/positions.h"
#include "models/tasks/detection/networks/detr/query_head.h"

namespace keel::detection {
namespace {

// Every layer has branches of its own.
class DinoHead final : public QueryHead {
 public:
  DinoHead(const Options& options, const Context& context)
      : QueryHead(options, context, Defaults(kDefaults)), boxes_(context.depth) {
    for (std::size_t layer = 0; layer < context.depth; ++layer) {
      classes_.push_back(
          class_branches_->add<Linear>(std::to_string(layer), context.width, logit_count()));
      classes_.back()->class_rows = logit_rows();
      // Upstream's branch has a ReLU at every odd number.
      const auto branch = box_branches_->add<Layer>(std::to_string(layer));
      for (std::int64_t i = 0; i <= box_depth(); ++i) {
        boxes_[layer].add(*branch, std::to_string(2 * i), context.width,
                          i < box_depth() ? context.width : 4);
      }
    }
  }

  // All layers start alike, and leave their boxes as they are.
  void initialize(const InitContext& /*context*/) override {
    if (logit_count() == class_count()) fill_biases(*class_branches_, kRareClassBias);
    for (const at::Tensor& weight : boxes_.front().last().parameters()) weight.zero_();
    for (const auto& branches : {class_branches_, box_branches_}) {
      const std::vector<at::Tensor> weights = branches->parameters();
      const std::size_t each = weights.size() / classes_.size();
      for (std::size_t i = each; i < weights.size(); ++i) weights[i].copy_(weights[i % each]);
    }
  }

  at::Tensor logits(std::size_t layer, const at::Tensor& tokens,
                    const ForwardContext& context) const override {
    return classes_[layer]->forward(tokens, context).to(tokens.dtype());
  }
  at::Tensor deltas(std::size_t layer, const at::Tensor& tokens,
                    const ForwardContext& context) const override {
    return boxes_[layer].forward(tokens, context);
  }

 private:
  // These are the values of upstream's recipe for COCO.
  static constexpr const char* kDefaults = R"(
assigner:
  type: HungarianAssigner
  match_costs:
    - {type: FocalLossCost, weight: 2}
    - {type: BBoxL1Cost, weight: 5, box_format: xywh}
    - {type: IoUCost, weight: 2}
loss_cls: {type: FocalLoss, use_sigmoid: true}
loss_bbox: {type: L1Loss, loss_weight: 5}
loss_iou: {type: GIoULoss, loss_weight: 2})";

  std::shared_ptr<Layer> class_branches_ = add<Layer>("cls_branches");
  std::shared_ptr<Layer> box_branches_ = add<Layer>("reg_branches");
  std::vector<std::shared_ptr<Linear>> classes_;
  std::vector<Perceptron> boxes_;
};

// A pyramid as one sequence of S tokens.
struct FlatPyramid {
  Keys keys;
  /// [N, 1, levels, 2]: the shares of each map's width and height that are not padding.
  at::Tensor real_shares;
  /// [N, S, 4]: a centred box at each token, in shares of the image. It doubles from level to
  /// level.
  at::Tensor anchors;
};

// The encoder's best tokens propose boxes, which each layer of the decoder corrects.
class Dino final : public Detector {
 public:
  Dino(const Options& options, const Context& context)
      : Detector(options, context),
        width_(channels().front()),
        positions_(options.section("positional_encoding"), width_) {
    for (const char* key : {"with_box_refine", "as_two_stage"}) options.supports_only(key, "true");
    const std::int64_t levels = std::ssize(channels());
    if (std::ranges::count(channels(), width_) != levels)
      options.fail("neck", "must give maps with the same channels");
    if (options.get_or("num_feature_levels", levels) != levels) {
      options.fail("num_feature_levels",
                   fmt::format("must be {}, the number of the neck's maps", levels));
    }
    level_positions_ = register_parameter("level_embed", at::empty({levels, width_}));
    options.section("decoder").supports_only("post_norm_cfg", "null");
    auto decoder = std::make_unique<DetrStack>(
        options.section("decoder"), std::vector{AttentionKind::dense, AttentionKind::deformable},
        width_, levels);
    head_ = adopt("bbox_head",
                  context.registry.build<QueryHead>(
                      options.section("bbox_head"),
                      {context.registry, context.data.classes, width_, decoder->depth() + 1,
                       options.section("train_cfg"), options.section("test_cfg")},
                      "DINOHead"));
    encoder_ = add<DetrStack>("encoder", options.section("encoder"),
                              std::vector{AttentionKind::deformable}, width_, levels);
    decoder_ = adopt("decoder", std::move(decoder));
    const auto of_boxes = decoder_->add<Layer>("ref_point_head")->add<Layer>("layers");
    box_positions_.add(*of_boxes, "0", 2 * width_, width_);
    box_positions_.add(*of_boxes, "1", width_, width_);
    norm_ = decoder_->add<LayerNorm>("norm", width_, 1e-5);
    queries_ = add<Embedding>("query_embedding",
                              options.get_or<std::int64_t>("num_queries", 100, {1, 1e5}), width_);
    proposal_layer_ = add<Linear>("memory_trans_fc", width_, width_);
    proposal_norm_ = add<LayerNorm>("memory_trans_norm", width_, 1e-5);
    denoising_ = add<DenoisingQueries>("dn_query_generator", options.section("dn_cfg"),
                                       head_->class_count(), width_);
  }

  std::int64_t class_count() const override { return head_->class_count(); }
  void reset(RandomKey key) override { fill_normal(level_positions_, 0, 1, key); }

 private:
  void adjust_starting_weights(RandomKey key) const override {
    fill_xavier(proposal_layer_->named_parameters()["weight"], key.fold(proposal_layer_->path()));
    fill_xavier(queries_->table(), key.fold(queries_->path()));
  }

  FlatPyramid flatten(const Features& maps, const ImageMetas& images, c10::ScalarType dtype) const {
    std::array<std::vector<at::Tensor>, 5> lists;
    auto& [tokens, positions, are_real, shares, anchors] = lists;
    std::vector<std::int64_t> sizes;
    for (std::int64_t level = 0; const at::Tensor& map : maps) {
      const at::Tensor is_real = real_pixels(map, images);
      const at::Tensor columns = is_real.select(1, 0).sum(1, true, dtype);
      const at::Tensor rows = is_real.select(2, 0).sum(1, true, dtype);
      const at::Tensor x = ((at::arange(map.size(3), rows.options()) + 0.5) / columns)
                               .unsqueeze(1)
                               .expand_as(is_real);
      const at::Tensor y =
          ((at::arange(map.size(2), rows.options()) + 0.5) / rows).unsqueeze(2).expand_as(is_real);
      const at::Tensor side = at::full_like(x, std::ldexp(0.05, static_cast<int>(level)));
      tokens.push_back(map.permute({0, 2, 3, 1}).flatten(1, 2).to(dtype));
      positions.push_back(positions_.encode(is_real, dtype) + level_positions_[level++]);
      are_real.push_back(is_real.flatten(1));
      shares.push_back(at::stack({columns / map.size(3), rows / map.size(2)}, 2));
      anchors.push_back(at::stack({x, y, side, side}, 3).flatten(1, 2));
      sizes.insert(sizes.end(), {map.size(2), map.size(3)});
    }
    return {{at::cat(tokens, 1), at::cat(positions, 1),
             at::cat(are_real, 1).unsqueeze(1).unsqueeze(1), sizes},
            at::cat(shares, 1).unsqueeze(1),
            at::cat(anchors, 1)};
  }

  FlatPyramid encode(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const {
    FlatPyramid pyramid = flatten(maps, images, context.compute.weight_dtype());
    const at::Tensor references =
        pyramid.anchors.narrow(2, 0, 2).unsqueeze(2) * pyramid.real_shares;
    pyramid.keys = encoder_->encode(pyramid.keys, references, context);
    return pyramid;
  }

  // The guesses of the encoder's best tokens, with the logits of their boxes.
  Guesses propose(const FlatPyramid& pyramid, const ForwardContext& context) const {
    const at::Tensor& memory = pyramid.keys.tokens;
    const std::int64_t count = queries_->table().size(0);
    if (memory.size(1) < count) {
      throw InputError(
          "num_queries is {}, and a batch's maps have only {} pixels\nLower it, or use larger "
          "images.",
          count, memory.size(1));
    }
    const at::Tensor unusable =
        ~(((pyramid.anchors > 0.01) & (pyramid.anchors < 0.99)).all(2, true) &
          pyramid.keys.visible.view({memory.size(0), -1, 1}));
    const std::size_t layer = decoder_->depth();
    const auto prepare = [&](const at::Tensor& tokens) {
      return proposal_norm_->forward(proposal_layer_->forward(tokens, context), context);
    };
    // Only the chosen tokens get a gradient, so only they are computed with a graph.
    const at::Tensor chosen = [&] {
      const at::NoGradGuard no_grad;
      const at::Tensor scores =
          head_->logits(layer, prepare(memory.masked_fill(unusable, 0)), context).amax(2);
      return std::get<1>(scores.topk(count, 1));
    }();
    const at::Tensor is_unusable = take_each(unusable, chosen);
    const at::Tensor tokens = prepare(take_each(memory, chosen).masked_fill(is_unusable, 0));
    const at::Tensor anchors =
        take_each(pyramid.anchors, chosen)
            .logit()
            .masked_fill_(is_unusable, std::numeric_limits<double>::infinity());
    return {head_->logits(layer, tokens, context), head_->deltas(layer, tokens, context) + anchors};
  }

  // Each layer's guesses, from the queries' `tokens` and the logits of their starting `boxes`.
  std::vector<Guesses> decode(const FlatPyramid& pyramid, at::Tensor tokens,
                              const at::Tensor& boxes, const at::Tensor& visible,
                              const ForwardContext& context) const {
    const at::Tensor real_shares = pyramid.real_shares.repeat({1, 1, 1, 2});
    std::vector<Guesses> layers;
    // A layer's correction learns from its own loss and from the next layer's, and from no later
    // one.
    at::Tensor current = boxes.detach().sigmoid();
    for (std::size_t i = 0; i < decoder_->depth(); ++i) {
      const at::Tensor references = current.detach().unsqueeze(2) * real_shares;
      const at::Tensor own = references.select(2, 0) * (2 * std::numbers::pi);
      const at::Tensor y_first = at::cat({own.narrow(2, 0, 2).flip(2), own.narrow(2, 2, 2)}, 2);
      const at::Tensor positions =
          box_positions_.forward(encode_by_sines(y_first, width_ / 2, 10000), context);
      tokens = decoder_->run_layer(i, {tokens, positions, references}, {{}, {}, visible},
                                   pyramid.keys, context);
      const at::Tensor hidden = norm_->forward(tokens, context);
      layers.push_back({head_->logits(i, hidden, context),
                        (head_->deltas(i, hidden, context) + inverse_sigmoid(current)).sigmoid()});
      if (i + 1 == decoder_->depth()) break;
      current =
          (head_->deltas(i, tokens, context) + inverse_sigmoid(current.detach(), 1e-3)).sigmoid();
    }
    return layers;
  }

  at::Tensor learnt_queries(const ImageMetas& images) const {
    return queries_->table().expand({images.sizes.size(0), -1, -1});
  }

  Guesses guess(const Features& maps, const ImageMetas& images,
                const ForwardContext& context) const {
    const FlatPyramid pyramid = encode(maps, images, context);
    return decode(pyramid, learnt_queries(images), propose(pyramid, context).boxes, {}, context)
        .back();
  }

  ImageMetas::Extras extras() const override { return {.object_counts = true}; }

  Fields head_outputs(const Features& maps, const ImageMetas& images,
                      const ForwardContext& context) const override {
    const auto [logits, boxes] = guess(maps, images, context);
    return {{"logits", logits}, {"boxes", boxes}};
  }

  Fields head_losses(const Features& maps, const ImageMetas& images,
                     const ForwardContext& context) const override {
    const FlatPyramid pyramid = encode(maps, images, context);
    const Guesses proposed = propose(pyramid, context);
    const std::int64_t matching = proposed.boxes.size(1);
    const DenoisingQueries::Drawn noisy = denoising_->draw(images, matching, context);
    const std::int64_t denoising = noisy.matches.size(1);
    const std::vector<Guesses> layers =
        decode(pyramid, at::cat({noisy.tokens, learnt_queries(images)}, 1),
               at::cat({noisy.boxes, proposed.boxes}, 1), noisy.visible, context);
    Named<Guesses> sets{{"enc_", {proposed.logits, proposed.boxes.sigmoid()}}};
    for (std::size_t i = 0; i < layers.size(); ++i) {
      sets[QueryHead::loss_prefix(i, layers.size())] = layers[i].queries(denoising, matching);
    }
    Fields losses = head_->matching_losses(sets, images);
    for (std::size_t i = 0; i < layers.size(); ++i) {
      head_->add_losses(QueryHead::loss_prefix(i, layers.size()) + "dn_",
                        layers[i].queries(0, denoising), noisy.matches, images, losses);
    }
    return losses;
  }

  Detections detect(const Features& maps, const ImageMetas& images,
                    const ForwardContext& context) const override {
    return head_->detect(guess(maps, images, context), images);
  }

  std::int64_t width_;
  SinePositions positions_;
  at::Tensor level_positions_;
  std::shared_ptr<QueryHead> head_;
  std::shared_ptr<DetrStack> encoder_;
  std::shared_ptr<DetrStack> decoder_;
  Perceptron box_positions_;
  std::shared_ptr<LayerNorm> norm_;
  std::shared_ptr<Embedding> queries_;
  std::shared_ptr<Linear> proposal_layer_;
  std::shared_ptr<LayerNorm> proposal_norm_;
  std::shared_ptr<DenoisingQueries> denoising_;
};

}  // namespace

void register_dino(Registry& registry) {
  registry.add<QueryHead, DinoHead>("mmdet.DINOHead");
  registry.add<Model, Dino>("mmdet.DINO");
}

}  // namespace keel::detection
