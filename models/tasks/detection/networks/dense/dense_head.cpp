#include "models/tasks/detection/networks/dense/dense_head.h"

#include <ATen/ATen.h>

#include "models/nn/head_options.h"
#include "models/tasks/detection/transforms/boxes.h"

namespace keel::detection {
namespace {

struct Ranked {
  at::Tensor values;
  at::Tensor priors;
  at::Tensor classes;
};

// The `most` largest of each image's `values` [N, A, C]. Only the `most` priors with the largest
// maxima can hold them, so only those are searched.
Ranked largest(const at::Tensor& values, std::int64_t most) {
  const std::int64_t classes = values.size(2);
  const auto top = [&](const at::Tensor& row) {
    const at::Tensor places = places_of_largest(row, most > 0 ? most : row.size(1));
    return std::pair{row.gather(1, places), places};
  };
  if (classes == 1) {
    const auto [best, priors] = top(values.squeeze(2));
    return {best, priors, at::zeros_like(priors)};
  }
  const at::Tensor rows = std::get<1>(top(values.amax(2)));
  const auto [best, places] = top(take_each(values, rows).flatten(1));
  return {best, take_each(rows, places.div(classes, "floor")), places.remainder(classes)};
}

}  // namespace

DenseHead::DenseHead(const Options& options, const Context& context, const Defaults& defaults,
                     std::string_view init, FixedParts fixed)
    : init_(options, init),
      classes_(read_class_count(options, context.classes)),
      priors_(fixed.priors ? std::move(fixed.priors)
                           : context.registry.build<PriorGenerator>(
                                 defaults.section(options, "anchor_generator"),
                                 {std::ssize(context.in_channels)}, "AnchorGenerator")),
      class_loss_(context.registry.build<ClassLoss>(defaults.section(options, "loss_cls"),
                                                    {classes_, false})),
      regression_(options, defaults, context.registry, std::move(fixed.coder)),
      target_builder_(fixed.assigner ? std::move(fixed.assigner)
                                     : context.registry.build<Assigner>(
                                           defaults.section(context.train_cfg, "assigner"),
                                           {.registry = context.registry, .for_proposals = false},
                                           "MaxIoUAssigner"),
                      context.train_cfg, {.registry = context.registry, .for_proposals = false}),
      border_(context.train_cfg.get_or("allowed_border", -1.0)),
      channels_{read_shared_channels(options, "in_channels", context.in_channels),
                options.get_or<std::int64_t>("feat_channels", 256, {1, 8192}),
                priors_->per_cell() * (classes_ + (class_loss_->uses_sigmoid() ? 0 : 1)),
                priors_->per_cell() * 4} {}

std::int64_t DenseHead::read_prediction_kernel(const Options& options, std::int64_t fallback) {
  const auto size = options.get_or<std::int64_t>("pred_kernel_size", fallback, {1, 15});
  if (size % 2 == 0) options.fail("pred_kernel_size", "must be odd");
  return size;
}

void DenseHead::require_overlap_loss(const Options& options) const {
  if (regression_.measures_overlap()) return;
  options.fail("loss_bbox", "must measure the overlap of boxes, as GIoULoss does");
}

void DenseHead::require_quality_loss(const Options& options) const {
  if (class_loss_->takes_qualities()) return;
  options.fail("loss_cls", "must be a QualityFocalLoss, or a CrossEntropyLoss with use_sigmoid");
}

void DenseHead::check_data(const Dataset& dataset, const DataCheck& check) const {
  const double needed = target_builder_.assigner().least_overlap();
  if (!check.is_training || !check.decode || needed <= 0) return;
  require_a_sound_sample(check.key, dataset, [&](std::int64_t, const Sample& sample) {
    std::optional<std::string> flaw;
    for (const Rectangle& box : boxes_of(sample)) {
      const double width = box.right - box.left;
      const double height = box.bottom - box.top;
      const double overlap = priors_->best_overlap(width, height);
      if (overlap >= needed) return std::optional<std::string>("");
      flaw = fmt::format(
          "has no box that an anchor could match: one of {:.0f} x {:.0f} pixels reaches an IoU of "
          "{:.2f}, and needs {:.2f}.\nChange the anchor_generator of {}, or the scale of the "
          "images.",
          width, height, overlap, needed, path());
    }
    return flaw;
  });
}

DenseHead::Output DenseHead::forward(const Features& maps, const ForwardContext& context) const {
  const auto by_prior = [&](const at::Tensor& map) {
    return map.permute({0, 2, 3, 1}).reshape({map.size(0), -1, map.size(1) / priors_->per_cell()});
  };
  std::vector<at::Tensor> logits;
  std::vector<at::Tensor> deltas;
  std::vector<at::Tensor> qualities;
  std::vector<at::Tensor> extras;
  for (std::size_t level = 0; level < maps.size(); ++level) {
    const LevelMaps outputs = forward_level(maps[level], level, context);
    logits.push_back(by_prior(outputs.logits));
    deltas.push_back(by_prior(outputs.deltas));
    if (outputs.quality.defined()) qualities.push_back(by_prior(outputs.quality));
    if (outputs.extras.defined()) extras.push_back(by_prior(outputs.extras));
  }
  const c10::ScalarType dtype = context.compute.weight_dtype();
  return {priors_->over(maps, dtype), at::cat(logits, 1), at::cat(deltas, 1).to(dtype),
          qualities.empty() ? at::Tensor() : at::cat(qualities, 1).squeeze(2).to(dtype),
          extras.empty() ? at::Tensor() : at::cat(extras, 1)};
}

Targets DenseHead::targets_for(const Output& output, const ImageMetas& images,
                               const ForwardContext& context) const {
  const at::Tensor boxes = output.priors.boxes.to(at::kFloat).expand(output.deltas.sizes());
  const auto predictions = [&] {
    return CandidatePredictions{output.logits.detach(),
                                regression_.coder().decode(boxes, output.deltas.detach()),
                                output.quality.defined() ? output.quality.detach() : at::Tensor()};
  };
  return target_builder_.build({boxes, usable(output.priors, images), &output.priors, predictions},
                               images, classes_, context.key.fold(path()));
}

Targets DenseHead::objects_among(const Targets& targets, const ImageMetas& images) const {
  return targets.objects_first(
      slots_needed(targets.is_object, target_builder_.most_objects(targets, images)));
}

at::Tensor DenseHead::class_loss(const Output& output, const Targets& targets,
                                 const at::Tensor& count, const at::Tensor& qualities) const {
  return (*class_loss_)(
      {targets.sampled.take(output.logits).flatten(0, 1), targets.labels.flatten(),
       targets.weights.flatten(), qualities.defined() ? qualities.flatten() : qualities},
      count);
}

Fields DenseHead::loss(const Output& output, const ImageMetas& images,
                       const ForwardContext& context) const {
  const Targets targets = targets_for(output, images, context);
  const at::Tensor count = target_builder_.normalizer(targets);
  return {{"loss_cls", class_loss(output, targets, count)},
          {"loss_bbox", regression_.loss(targets.sampled.take(output.deltas), targets, count)}};
}

Detections DenseHead::best(const Output& output, const ImageMetas& images, std::int64_t most,
                           bool label_by_level) const {
  const at::NoGradGuard no_grad;
  const bool sigmoid = class_loss_->uses_sigmoid();
  const c10::ScalarType dtype = output.deltas.scalar_type();
  const at::Tensor values =
      sigmoid ? output.logits : output.logits.softmax(2, dtype).narrow(2, 0, classes_);
  std::vector<at::Tensor> best_values;
  std::vector<at::Tensor> best_priors;
  std::vector<at::Tensor> labels;
  for (std::int64_t first = 0; const std::int64_t count : output.priors.per_level) {
    const Ranked level = largest(values.narrow(1, first, count), most);
    best_values.push_back(level.values);
    best_priors.push_back(level.priors + first);
    labels.push_back(label_by_level ? level.classes.fill_(std::ssize(labels)) : level.classes);
    first += count;
  }
  const at::Tensor places = at::cat(best_priors, 1);
  const at::Tensor priors = take_each(output.priors.boxes.expand(output.deltas.sizes()), places);
  const at::Tensor scores = at::cat(best_values, 1).to(dtype);
  return {regression_.coder().decode_within(priors, take_each(output.deltas, places), images.sizes),
          sigmoid ? scores.sigmoid() : scores, at::cat(labels, 1),
          output.quality.defined() ? take_each(output.quality, places).sigmoid() : at::Tensor(),
          places};
}

Detections DenseHead::detect(const Output& output, const ImageMetas& images,
                             const TopCandidates& top) const {
  return top.post_processor.select(
      best(output, images, top.per_level, /*label_by_level=*/false).scaled(images.to_original));
}

}  // namespace keel::detection
