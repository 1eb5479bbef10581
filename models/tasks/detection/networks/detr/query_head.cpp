#include "models/tasks/detection/networks/detr/query_head.h"

#include "models/nn/head_options.h"
#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"

namespace keel::detection {
namespace {

// [N, 1, 4]: what a box in shares of its image is multiplied by to be in pixels.
at::Tensor image_sides(const ImageMetas& images, const at::Tensor& like) {
  return at::cat({images.sizes, images.sizes}, 1).unsqueeze(1).to(like.dtype());
}

}  // namespace

QueryHead::QueryHead(const Options& options, const Context& context, const Defaults& defaults)
    : classes_(read_class_count(options, context.classes)),
      box_depth_(options.get_or<std::int64_t>("num_reg_fcs", 2, {2, 16})),
      most_(context.test_cfg.get_or<std::int64_t>("max_per_img", -1, {1, 1e6})),
      assigner_(
          context.registry.build<Assigner>(defaults.section(context.train_cfg, "assigner"),
                                           {.registry = context.registry, .for_proposals = false})),
      box_loss_(context.registry.build<BoxLoss>(defaults.section(options, "loss_bbox"), {})),
      overlap_loss_(context.registry.build<BoxLoss>(defaults.section(options, "loss_iou"), {})) {
  read_shared_channels(options, "embed_dims", {context.width});
  options.supports_only("init_cfg", "null");
  options.inapplicable({"sync_cls_avg_factor"});
  if (box_loss_->needs_boxes())
    options.fail("loss_bbox", "must compare coordinates, as L1Loss does");
  const Options of_classes = defaults.section(options, "loss_cls");
  if (const auto weight = of_classes.find<double>("class_weight", kNonNegative)) {
    weights_ = {*weight, of_classes.get_or("bg_cls_weight", *weight, kNonNegative)};
  }
  class_loss_ = context.registry.build<ClassLoss>(
      of_classes,
      {.classes = classes_, .always_has_background = false, .weighs_classes_itself = true});
  if (weights_ && class_loss_->uses_sigmoid())
    of_classes.fail("class_weight", "needs a softmax in this head");
}

// The sets are matched at once, as if each had images of its own.
Fields QueryHead::matching_losses(const Named<Guesses>& sets, const ImageMetas& images) const {
  std::vector<at::Tensor> logits;
  std::vector<at::Tensor> boxes;
  for (const auto& [prefix, guesses] : sets) {
    logits.push_back(guesses.logits.detach());
    boxes.push_back(guesses.boxes.detach());
  }
  ImageMetas repeated = images;
  for (at::Tensor* field : {&repeated.sizes, &repeated.objects, &repeated.labels}) {
    *field = at::cat(std::vector(logits.size(), *field));
  }
  const CandidatePredictions predicted{
      at::cat(logits), from_centred(at::cat(boxes)) * image_sides(repeated, boxes[0])};
  const at::Tensor usable =
      predicted.boxes.new_ones(predicted.boxes.sizes().slice(0, 2), at::kBool);
  const std::vector<at::Tensor> matches =
      assigner_
          ->assign(
              {predicted.boxes, usable, nullptr, [&] { return CandidatePredictions(predicted); }},
              repeated)
          .chunk(std::ssize(logits));

  Fields losses;
  for (std::size_t i = 0; const auto& [prefix, guesses] : sets)
    add_losses(prefix, guesses, matches[i++], images, losses);
  return losses;
}

void QueryHead::add_losses(const std::string& prefix, const Guesses& guesses,
                           const at::Tensor& matches, const ImageMetas& images,
                           Fields& losses) const {
  const at::Tensor is_object = matches.ge(0);
  const at::Tensor objects = is_object.to(guesses.boxes.dtype());
  const at::Tensor background = matches.eq(kBackground).to(objects.dtype());
  const at::Tensor count = objects.sum();
  const at::Tensor sides = image_sides(images, objects);
  const at::Tensor wanted = take_each(images.objects, matches.clamp_min(0)).to(objects.dtype());
  const at::Tensor found = from_centred(guesses.boxes) * sides;

  const auto [of_object, of_background] = weights_.value_or(std::pair{1.0, 1.0});
  ClassLoss::Rows rows{
      guesses.logits.flatten(0, 1),
      take_each(images.labels, matches.clamp_min(0)).masked_fill_(~is_object, classes_).flatten(),
      (objects * of_object + background * of_background).flatten()};
  if (class_loss_->wants_qualities())
    rows.qualities = (iou_of(found.detach(), wanted).squeeze(2) * objects).flatten();
  const at::Tensor class_count = weights_ ? count + background.sum() * of_background : count;
  losses[prefix + "loss_cls"] = (*class_loss_)(rows, class_count.clamp_min(1));
  losses[prefix + "loss_bbox"] =
      (*box_loss_)(guesses.boxes, to_centred(wanted / sides), objects, count.clamp_min(1));
  losses[prefix + "loss_iou"] = (*overlap_loss_)(found, wanted, objects, count.clamp_min(1));
}

// Under a sigmoid a query may stand for several classes, and under a softmax only for its best.
Detections QueryHead::detect(const Guesses& guesses, const ImageMetas& images) const {
  at::Tensor scores = guesses.logits.sigmoid().flatten(1);
  at::Tensor labels = at::arange(classes_, scores.options().dtype(at::kLong))
                          .repeat({scores.size(0), guesses.boxes.size(1)});
  if (!class_loss_->uses_sigmoid())
    std::tie(scores, labels) = guesses.logits.softmax(2).narrow(2, 0, classes_).max(2);
  const auto [best, places] =
      scores.topk(std::min(most_ > 0 ? most_ : guesses.boxes.size(1), scores.size(1)), 1);
  const at::Tensor boxes =
      take_each(guesses.boxes, places.div(scores.size(1) / guesses.boxes.size(1), "floor"));
  const Detections found{from_centred(boxes).clamp_(0, 1) * image_sides(images, boxes), best,
                         take_each(labels, places)};
  return found.scaled(images.to_original);
}

}  // namespace keel::detection
