#include "models/tasks/detection3d/networks/anchor_head.h"

#include <numbers>

#include <ATen/ATen.h>

#include "models/losses/matching_rules.h"
#include "models/nn/defaults.h"
#include "models/nn/head_options.h"
#include "models/ops/boxes/boxes.h"
#include "models/tasks/detection3d/fields.h"
#include "models/tasks/detection3d/networks/anchor_check.h"
#include "models/tasks/detection3d/space.h"
#include "runtime/device/transfer.h"

namespace keel::detection3d {
namespace {

constexpr double kHalfTurn = std::numbers::pi;

constexpr const char* kUsualLosses = R"(
loss_cls: {type: FocalLoss, use_sigmoid: true}
loss_bbox: {type: SmoothL1Loss, beta: 0.1111111111111111, loss_weight: 2}
loss_dir: {type: CrossEntropyLoss, loss_weight: 0.2})";

}  // namespace

Anchor3dHead::TopCandidates::TopCandidates(const Options& options)
    : before_nms(options.get_or<std::int64_t>("nms_pre", -1, {-1, 1e9})),
      most(options.get<std::int64_t>("max_num", {1, 1e4})),
      score_above(options.get_or("score_thr", 0.0, kFraction)),
      overlap_limit(options.get<double>("nms_thr", kFraction)),
      rotates(options.get_or("use_rotate_nms", true)) {
  options.inapplicable({"nms_across_levels", "min_bbox_size"});
}

Anchor3dHead::Anchor3dHead(const Options& options, const Context& context)
    : init_(options,
            "{type: Normal, layer: Conv2d, std: 0.01, "
            "override: {type: Normal, name: conv_cls, std: 0.01, bias_prob: 0.01}}"),
      classes_(read_class_count(options, context.classes)),
      anchors_(context.registry.build<AnchorGrid>(options.required_section("anchor_generator"), {},
                                                  "mmdet3d.Anchor3DRangeGenerator")),
      top_(context.test_cfg),
      compares_sines_(options.get_or("diff_rad_by_sin", true)),
      direction_start_(options.get_or("dir_offset", -kHalfTurn / 2, {-100, 100})),
      direction_wrap_(options.get_or("dir_limit_offset", 0.0, kFraction)) {
  context.registry.build<CuboidCoder>(options.section("bbox_coder"), {},
                                      "mmdet3d.DeltaXYZWLHRBBoxCoder");
  for (const char* key : {"in_channels", "feat_channels"})
    read_shared_channels(options, key, {context.in_channels});
  const auto add_output = [&](const char* name, std::int64_t per_anchor) {
    return add<Conv2d>(name, ConvShape{context.in_channels, anchors_->per_cell() * per_anchor, 1},
                       ConvStyle{.bias = true});
  };
  class_conv_ = add_output("conv_cls", classes_);
  box_conv_ = add_output("conv_reg", 7);
  if (options.get_or("use_direction_classifier", true))
    direction_conv_ = add_output("conv_dir_cls", 2);
  read_train_cfg(options, context);

  const std::int64_t sizes = size_is_class_ ? ClassRows::kClasses : anchors_->size_count();
  const std::int64_t rotations = anchors_->per_cell() / anchors_->size_count();
  class_conv_->class_rows = ClassRows{{sizes, rotations, ClassRows::kClasses}};
  if (!size_is_class_) return;
  box_conv_->class_rows = ClassRows{{sizes, rotations, 7}};
  if (direction_conv_) direction_conv_->class_rows = ClassRows{{sizes, rotations, 2}};
}

void Anchor3dHead::check_data(const Dataset& dataset, const DataCheck& check) const {
  if (check.is_training && check.decode)
    check_anchors(*anchors_, rules_, size_is_class_, dataset, check);
}

void Anchor3dHead::read_train_cfg(const Options& options, const Context& context) {
  const Registry& registry = context.registry;
  const Defaults defaults(kUsualLosses);
  const Options of_classes = defaults.section(options, "loss_cls");
  class_loss_ = registry.build<ClassLoss>(of_classes, {classes_, false});
  if (unscoped(of_classes.get<std::string>("type")) != "FocalLoss" ||
      !class_loss_->uses_sigmoid()) {
    options.fail("loss_cls",
                 "must be mmdet.FocalLoss with use_sigmoid, since no anchors are sampled");
  }
  box_loss_ = registry.build<BoxLoss>(defaults.section(options, "loss_bbox"), {});
  if (box_loss_->needs_boxes())
    options.fail("loss_bbox", "must be mmdet.L1Loss or mmdet.SmoothL1Loss");
  direction_loss_ = registry.build<ClassLoss>(defaults.section(options, "loss_dir"), {1, true});

  const Options& settings = context.train_cfg;
  for (const Options& assigner : settings.one_or_many_sections("assigner")) {
    rules_.push_back(
        registry.build<CuboidAssigner>(assigner, {}, "mmdet3d.Max3DIoUAssigner")->rules);
  }
  if (rules_.empty()) settings.fail_missing("assigner");
  const bool by_size = settings.take("assigner")->get_if<Node::List>() != nullptr;
  if (by_size && std::ssize(rules_) != anchors_->size_count()) {
    settings.fail("assigner",
                  fmt::format("must be one, or a list of one for each of the {} sizes of anchor",
                              anchors_->size_count()));
  }
  // Upstream reads it only beside a list of assigners. With one class it makes no difference.
  size_is_class_ = options.get_or("assign_per_class", false) && (by_size || classes_ > 1);
  if (size_is_class_ && (!by_size || anchors_->size_count() != classes_)) {
    options.fail(
        "assign_per_class",
        fmt::format("needs a size of anchor and an assigner for each of the {} classes", classes_));
  }
  options.inapplicable({"assigner_per_size"});
  settings.inapplicable({"allowed_border"});
  settings.supports_only("debug", "false");
  if (const double weight = settings.get_or("pos_weight", -1.0); weight > 0)
    object_weight_ = weight;
  code_weights_ =
      at::tensor(settings.tuple("code_weight", std::vector(7, 1.0), kNonNegative), at::kFloat);
}

Anchor3dHead::Output Anchor3dHead::forward(const at::Tensor& map,
                                           const ForwardContext& context) const {
  const auto by_anchor = [&](const Conv2d& conv) {
    const at::Tensor output = conv.forward(map, context).permute({0, 2, 3, 1});
    return output.reshape({map.size(0), -1, output.size(3) / anchors_->per_cell()})
        .to(context.compute.weight_dtype());
  };
  return {by_anchor(*class_conv_), by_anchor(*box_conv_),
          direction_conv_ ? by_anchor(*direction_conv_) : at::Tensor()};
}

Fields Anchor3dHead::raw_outputs(const at::Tensor& map, const ForwardContext& context) const {
  const Output output = forward(map, context);
  Fields fields{{"logits", output.logits}, {"deltas", output.codes}};
  if (output.directions.defined()) fields["directions"] = output.directions;
  return fields;
}

at::Tensor Anchor3dHead::match(const at::Tensor& anchors, const Objects& objects) const {
  const std::int64_t samples = objects.labels.size(0);
  const at::Tensor wanted = nearest_rectangles(objects.boxes);
  const at::Tensor groups =
      nearest_rectangles(anchors).view({anchors.size(0), std::ssize(rules_), -1, 4});
  std::vector<at::Tensor> matches;
  for (std::int64_t i = 0; i < std::ssize(rules_); ++i) {
    const at::Tensor candidates = groups.select(1, i).reshape({1, -1, 4}).expand({samples, -1, -1});
    const at::Tensor usable = candidates.new_ones({samples, candidates.size(1)}, at::kBool);
    const at::Tensor labels = size_is_class_
                                  ? objects.labels.masked_fill(objects.labels != i, kNoObject)
                                  : objects.labels;
    matches.push_back(match_boxes(candidates, usable, wanted, labels, rules_[i])
                          .view({samples, anchors.size(0), -1}));
  }
  return at::cat(matches, 2).flatten(1);
}

// A box looks the same when it is turned by half a turn, so only the sine of the difference counts.
at::Tensor Anchor3dHead::box_loss(const at::Tensor& found, const at::Tensor& wanted,
                                  const at::Tensor& is_object, const at::Tensor& count) const {
  at::Tensor errors = found - wanted;
  if (compares_sines_) {
    const at::Tensor own = found.narrow(2, 6, 1);
    const at::Tensor true_yaw = wanted.narrow(2, 6, 1).to(found.dtype());
    errors = at::cat({errors.narrow(2, 0, 6), (own - true_yaw).sin()}, 2);
  }
  const at::Tensor weights = is_object.unsqueeze(2) * upload(code_weights_, found.device());
  return (*box_loss_)(errors.unsqueeze(3), errors.new_zeros({}).expand_as(errors).unsqueeze(3),
                      weights, count);
}

Fields Anchor3dHead::loss(const at::Tensor& map, const Objects& objects,
                          const ForwardContext& context) const {
  const Output output = forward(map, context);
  const at::Tensor matches = match(anchors_->over(map), objects);
  const at::Tensor anchors = anchors_->over(map).view({-1, 7});
  const at::Tensor is_matched = matches.ge(0);
  const at::Tensor object = matches.clamp_min(0);
  const at::Tensor count = is_matched.sum(1).clamp_min(1).sum();

  // An anchor on an object of another class is counted above, and is taught as background.
  const at::Tensor labels =
      take_each(objects.labels, object).masked_fill_(~is_matched, classes_).clamp_max_(classes_);
  const at::Tensor is_object = labels.lt(classes_);
  const at::Tensor weights =
      matches.eq(kBackground).to(at::kFloat).masked_fill_(is_matched, object_weight_);
  const at::Tensor codes = CuboidCoder::encode(anchors, take_each(objects.boxes, object))
                               .masked_fill_(~is_object.unsqueeze(2), 0);
  Fields losses{
      {"loss_cls",
       (*class_loss_)({output.logits.flatten(0, 1), labels.flatten(), weights.flatten()}, count)},
      {"loss_bbox", box_loss(output.codes, codes, is_object, count)}};
  if (!direction_conv_) return losses;
  const at::Tensor heading = codes.select(2, 6) + anchors.select(1, 6) - direction_start_;
  const at::Tensor is_reversed =
      limit_period(heading, direction_wrap_, 2 * kHalfTurn).ge(kHalfTurn);
  losses["loss_dir"] =
      (*direction_loss_)({output.directions.flatten(0, 1), is_reversed.flatten().to(at::kLong),
                          is_object.flatten().to(at::kFloat)},
                         count);
  return losses;
}

Fields Anchor3dHead::predict(const at::Tensor& map, const ForwardContext& context) const {
  const Output output = forward(map, context);
  const std::int64_t count = output.logits.size(1);
  const std::int64_t listed = top_.before_nms > 0 ? std::min(top_.before_nms, count) : count;
  const at::Tensor best = std::get<1>(output.logits.amax(2).topk(listed, 1));
  const at::Tensor anchors = anchors_->over(map).view({1, -1, 7}).expand_as(output.codes);
  const at::Tensor boxes =
      CuboidCoder::decode(take_each(anchors, best), take_each(output.codes, best));
  if (direction_conv_) {
    const at::Tensor yaw = boxes.select(2, 6);
    const at::Tensor is_reversed = take_each(output.directions, best).argmax(2).to(yaw.dtype());
    yaw.copy_(limit_period(yaw - direction_start_, direction_wrap_, kHalfTurn) + direction_start_ +
              is_reversed * kHalfTurn);
  }

  // Each selected anchor competes in every class. A NaN fails the comparison, and is dropped.
  const at::Tensor chances = take_each(output.logits, best).sigmoid();
  const at::Tensor sound = chances.gt(top_.score_above) & boxes.isfinite().all(2, true);
  const auto [scores, order] =
      at::where(sound, chances, -1).flatten(1).sort(/*stable=*/true, 1, /*descending=*/true);
  const at::Tensor labels = order.remainder(classes_).masked_fill_(scores.lt(0), -1);
  const at::Tensor ranked = take_each(boxes, order.div(classes_, "floor"));
  const at::Tensor outlines =
      top_.rotates ? ranked : at::constant_pad_nd(ranked.narrow(2, 0, 6), {0, 1});
  const at::Tensor kept = suppress_cuboids(outlines, labels, top_.overlap_limit, top_.most);
  const auto pick = [&](const at::Tensor& values, int nothing) {
    const at::Tensor none = kept.lt(0);
    return take_each(values, kept.clamp_min(0))
        .masked_fill_(values.dim() == 3 ? none.unsqueeze(2) : none, nothing);
  };
  return {{kFoundBoxes, pick(ranked, 0)},
          {kFoundScores, pick(scores, 0)},
          {kFoundLabels, pick(labels, -1)}};
}

}  // namespace keel::detection3d
