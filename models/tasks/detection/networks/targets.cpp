#include "models/tasks/detection/networks/targets.h"

#include <ATen/ATen.h>

namespace keel::detection {

TargetBuilder::TargetBuilder(std::unique_ptr<Assigner> assigner, const Options& train_cfg,
                             const Registry& registry, const Sampler::Context& use)
    : assigner_(std::move(assigner)),
      sampler_(registry.build<Sampler>(train_cfg.section("sampler"), use, "PseudoSampler")),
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
