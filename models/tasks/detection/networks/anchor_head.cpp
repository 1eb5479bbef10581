#include "models/tasks/detection/networks/anchor_head.h"

#include <ATen/ATen.h>

#include "models/tasks/detection/transforms/boxes.h"
#include "models/nn/head_options.h"

namespace keel::detection {
namespace {

constexpr const char* kDefaults = R"(
bbox_coder: {}
loss_cls: {type: CrossEntropyLoss, use_sigmoid: true}
loss_bbox: {type: SmoothL1Loss, beta: 0.1111111111111111}
anchor_generator: )";

struct Ranked {
  at::Tensor values;
  at::Tensor anchors;
  at::Tensor classes;
};

// The `most` largest of each image's `values` [N, A, C]. They lie in the rows whose own largest are
// largest, which spares a search through all.
Ranked largest(const at::Tensor& values, std::int64_t most) {
  const std::int64_t classes = values.size(2);
  const auto top = [&](const at::Tensor& row) {
    return row.topk(most > 0 ? std::min(most, row.size(1)) : row.size(1), 1, true,
                    /*sorted=*/false);
  };
  if (classes == 1) {
    const auto [best, anchors] = top(values.squeeze(2));
    return {best, anchors, at::zeros_like(anchors)};
  }
  const at::Tensor rows = std::get<1>(top(values.amax(2)));
  const auto [best, places] = top(take_each(values, rows).flatten(1));
  return {best, take_each(rows, places.div(classes, "floor")), places.remainder(classes)};
}

}  // namespace

AnchorHead::AnchorHead(const Options& options, const Context& context, std::string_view anchors,
                       std::string_view init)
    : AnchorHead(options, context, Defaults(kDefaults + std::string(anchors)), init) {}

AnchorHead::AnchorHead(const Options& options, const Context& context, const Defaults& defaults,
                       std::string_view init)
    : init_(options, init),
      classes_(read_class_count(options, context.classes)),
      anchors_(context.registry.build<AnchorGenerator>(
          defaults.section(options, "anchor_generator"), {std::ssize(context.in_channels)},
          "AnchorGenerator")),
      class_loss_(context.registry.build<ClassLoss>(defaults.section(options, "loss_cls"),
                                                    {classes_, false})),
      regression_(options, defaults, context.registry),
      teacher_(context.train_cfg, context.registry, {.for_proposals = false}),
      border_(context.train_cfg.get_or("allowed_border", -1.0)),
      channels_{read_shared_channels(options, "in_channels", context.in_channels),
                options.get_or<std::int64_t>("feat_channels", 256, {1, 8192}),
                anchors_->per_cell() * (classes_ + (class_loss_->uses_sigmoid() ? 0 : 1)),
                anchors_->per_cell() * 4} {}

void AnchorHead::check_data(const Dataset& dataset, const DataCheck& check) const {
  const double needed = teacher_.rules().least_overlap();
  if (!check.is_training || !check.decode || needed <= 0) return;
  require_a_sound_sample(check.key, dataset, [&](std::int64_t, const Sample& sample) {
    std::optional<std::string> flaw;
    for (const Rectangle& box : boxes_of(sample)) {
      const double width = box.right - box.left;
      const double height = box.bottom - box.top;
      const double overlap = anchors_->best_overlap(width, height);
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

AnchorHead::Output AnchorHead::forward(const Features& maps, const ForwardContext& context) const {
  const auto by_anchor = [&](const at::Tensor& map) {
    return map.permute({0, 2, 3, 1}).reshape({map.size(0), -1, map.size(1) / anchors_->per_cell()});
  };
  std::vector<at::Tensor> logits;
  std::vector<at::Tensor> deltas;
  for (const at::Tensor& map : maps) {
    const auto [of_classes, of_boxes] = forward_level(map, context);
    logits.push_back(by_anchor(of_classes));
    deltas.push_back(by_anchor(of_boxes));
  }
  const c10::ScalarType dtype = context.compute.weight_dtype();
  return {anchors_->over(maps, dtype), at::cat(logits, 1), at::cat(deltas, 1).to(dtype)};
}

AnchorHead::Losses AnchorHead::loss(const Output& output, const ImageMetas& images,
                                    const ForwardContext& context) const {
  const Targets targets = teacher_.teach(
      output.anchors.boxes.to(at::kFloat).expand(output.deltas.sizes()),
      output.anchors.usable(images, border_), images, classes_, context.key.fold(path()));
  const at::Tensor count = teacher_.normalizer(targets);
  const at::Tensor logits = targets.choice.take(output.logits).flatten(0, 1);
  return {(*class_loss_)(logits, targets.labels.flatten(), targets.weights.flatten(), count),
          regression_.loss(targets.choice.take(output.deltas), targets, count)};
}

Detections AnchorHead::best(const Output& output, const ImageMetas& images, std::int64_t most,
                            bool label_by_level) const {
  const at::NoGradGuard no_grad;
  const bool sigmoid = class_loss_->uses_sigmoid();
  const c10::ScalarType dtype = output.deltas.scalar_type();
  const at::Tensor values =
      sigmoid ? output.logits : output.logits.softmax(2, dtype).narrow(2, 0, classes_);
  std::vector<at::Tensor> best_values;
  std::vector<at::Tensor> anchors;
  std::vector<at::Tensor> labels;
  for (std::int64_t first = 0; const std::int64_t count : output.anchors.per_level) {
    const Ranked level = largest(values.narrow(1, first, count), most);
    best_values.push_back(level.values);
    anchors.push_back(level.anchors + first);
    labels.push_back(label_by_level ? level.classes.fill_(std::ssize(labels)) : level.classes);
    first += count;
  }
  const at::Tensor places = at::cat(anchors, 1);
  const at::Tensor priors = take_each(output.anchors.boxes.expand(output.deltas.sizes()), places);
  const at::Tensor scores = at::cat(best_values, 1).to(dtype);
  return {regression_.coder().decode_within(priors, take_each(output.deltas, places), images.sizes),
          sigmoid ? scores.sigmoid() : scores, at::cat(labels, 1)};
}

}  // namespace keel::detection
