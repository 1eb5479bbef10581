#include "models/tasks/detection/networks/targets.h"

#include <ATen/ATen.h>

namespace keel::detection {

std::int64_t slots_needed(const at::Tensor& flags, std::int64_t most, bool exact) {
  if (flags.is_cpu() || exact) most = flags.sum(-1).max().item<std::int64_t>();
  return std::clamp(most, 1L, flags.size(-1));
}

at::Tensor true_first(const at::Tensor& flags, std::int64_t count) {
  return flags.to(at::kInt).argsort(/*stable=*/true, -1, /*descending=*/true).narrow(-1, 0, count);
}

Targets Targets::objects_first(std::int64_t count) const {
  const at::Tensor order = true_first(is_object, count);
  return {{sampled.places.defined() ? take_each(sampled.places, order) : order,
           take_each(sampled.matches, order)},
          take_each(priors, order),
          take_each(is_object, order),
          take_each(boxes, order),
          take_each(labels, order),
          take_each(weights, order)};
}

std::int64_t TargetBuilder::most_objects(const Targets& targets, const ImageMetas& images) const {
  std::int64_t most = targets.is_object.size(1);
  if (const auto each = assigner_->most_per_object())
    most = std::min(most, *each * images.labels.size(1));
  return std::min(most, sampler_->most_objects().value_or(most));
}

TargetBuilder::TargetBuilder(std::unique_ptr<Assigner> assigner, const Options& train_cfg,
                             const Sampler::Context& use)
    : assigner_(std::move(assigner)),
      sampler_(use.registry.build<Sampler>(train_cfg.section("sampler"), use, "PseudoSampler")),
      object_weight_(train_cfg.get_or("pos_weight", -1.0)) {
  if (object_weight_ <= 0) object_weight_ = 1;
  train_cfg.supports_only("debug", "false");
}

Targets TargetBuilder::build(const Candidates& candidates, const ImageMetas& images,
                             std::int64_t classes, RandomKey key) const {
  at::Tensor boxes = candidates.boxes;
  at::Tensor matches = assigner_->assign(candidates, images);
  if (sampler_->adds_objects()) {
    const at::Tensor numbers = at::arange(images.labels.size(1), images.labels.options());
    matches = at::cat({matches, numbers.masked_fill(images.labels.lt(0), kExcluded)}, 1);
    boxes = at::cat({boxes, images.objects.to(boxes.dtype())}, 1);
  }
  const SampledCandidates sampled = sampler_->choose(matches, key);
  const at::Tensor is_object = sampled.matches.ge(0);
  const at::Tensor object = sampled.matches.clamp_min(0);
  return {
      .sampled = sampled,
      .priors = sampled.take(boxes),
      .is_object = is_object,
      .boxes = take_each(images.objects, object),
      .labels = take_each(images.labels, object).masked_fill_(~is_object, classes),
      .weights =
          sampled.matches.eq(kBackground).to(at::kFloat).masked_fill_(is_object, object_weight_)};
}

}  // namespace keel::detection
