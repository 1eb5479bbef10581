#include "models/losses/matching_rules.h"

#include "runtime/config/registry.h"

namespace keel {
void require_iou_calculator(const Options& assigner, std::string_view type) {
  const Options calculator = assigner.section("iou_calculator");
  if (unscoped(calculator.get_or("type", std::string(type))) != type)
    calculator.fail("type", fmt::format("must be {}", type));
}

MatchingRules read_matching_rules(const Options& options, std::string_view iou_calculator) {
  require_iou_calculator(options, iou_calculator);
  options.supports_only("perm_repeat_gt_cfg", "null");
  options.inapplicable({"gpu_assign_thr"});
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

}  // namespace keel
