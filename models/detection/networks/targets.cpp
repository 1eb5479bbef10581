#include "models/detection/networks/targets.h"

#include <ATen/ATen.h>

namespace keel::detection {
namespace {

MatchingRules read_rules(const Options& options) {
  const auto share = [&](std::string_view key, double fallback, const Bounds& bounds) {
    return static_cast<float>(options.get_or(key, fallback, bounds));
  };
  const auto background = options.one_or_many<double>("neg_iou_thr", {}, kFraction);
  if (background.empty()) options.fail_missing("neg_iou_thr");
  if (background.size() > 2) options.fail("neg_iou_thr", "must be one number or two");
  const float claim_from = share("min_pos_iou", 0, kFraction);
  return {.positive_from = static_cast<float>(options.get<double>("pos_iou_thr", {0, 1, true})),
          .background_from = background.size() == 2 ? static_cast<float>(background.front()) : 0,
          .background_below = static_cast<float>(background.back()),
          .claim_from = options.get_or("match_low_quality", true) ? claim_from : 2,
          .claims_ties = options.get_or("gt_max_assign_all", true),
          .ignored_above = share("ignore_iof_thr", -1, {-1, 1}),
          .share_of_region = !options.get_or("ignore_wrt_candidates", true)};
}

}  // namespace

Assigner::Assigner(const Options& options) : rules(read_rules(options)) {
  options.supports_only("iou_calculator", "{type: BboxOverlaps2D}");
  options.supports_only("perm_repeat_gt_cfg", "null");
  options.inapplicable({"gpu_assign_thr"});
}

Teacher::Teacher(const Options& options, const Registry& registry, const Sampler::Context& use)
    : rules_(registry.build<Assigner>(options.required_section("assigner"), {}, "MaxIoUAssigner")
                 ->rules),
      sampler_(registry.build<Sampler>(options.section("sampler"), use, "PseudoSampler")),
      object_weight_(options.get_or("pos_weight", -1.0)) {
  if (object_weight_ <= 0) object_weight_ = 1;
  options.supports_only("debug", "false");
}

Targets Teacher::teach(at::Tensor candidates, const at::Tensor& usable, const Images& images,
                       std::int64_t classes, RandomKey key) const {
  at::Tensor matches = match_boxes(candidates, usable, images.objects, images.labels, rules_);
  if (sampler_->adds_objects()) {
    const at::Tensor numbers = at::arange(images.labels.size(1), images.labels.options());
    matches = at::cat({matches, numbers.masked_fill(images.labels.lt(0), kExcluded)}, 1);
    candidates = at::cat({candidates, images.objects.to(candidates.dtype())}, 1);
  }
  const Choice choice = sampler_->choose(matches, key);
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
