#include "models/tasks/detection/networks/targets.h"

#include <ATen/ATen.h>

#include "models/losses/matching_rules.h"

namespace keel::detection {

TargetBuilder::TargetBuilder(const Options& options, const Registry& registry, const Sampler::Context& use)
    : rules_(registry.build<Assigner>(options.required_section("assigner"), {}, "MaxIoUAssigner")
                 ->rules),
      sampler_(registry.build<Sampler>(options.section("sampler"), use, "PseudoSampler")),
      object_weight_(options.get_or("pos_weight", -1.0)) {
  if (object_weight_ <= 0) object_weight_ = 1;
  options.supports_only("debug", "false");
}

Targets TargetBuilder::teach(at::Tensor candidates, const at::Tensor& usable, const ImageMetas& images,
                       std::int64_t classes, RandomKey key) const {
  at::Tensor matches = match_boxes(candidates, usable, images.objects, images.labels, rules_);
  if (sampler_->adds_objects()) {
    const at::Tensor numbers = at::arange(images.labels.size(1), images.labels.options());
    matches = at::cat({matches, numbers.masked_fill(images.labels.lt(0), kExcluded)}, 1);
    candidates = at::cat({candidates, images.objects.to(candidates.dtype())}, 1);
  }
  const SampledCandidates choice = sampler_->choose(matches, key);
  const at::Tensor is_object = choice.matches.ge(0);
  const at::Tensor object = choice.matches.clamp_min(0);
  return {
      .choice = choice,
      .priors = choice.take(candidates),
      .is_object = is_object,
      .boxes = take_each(images.objects, object),
      .labels = take_each(images.labels, object).masked_fill_(~is_object, classes),
      .weights =
          choice.matches.eq(kBackground).to(at::kFloat).masked_fill_(is_object, object_weight_)};
}

}  // namespace keel::detection
