#include <algorithm>

#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/results/found.h"

namespace keel::detection {
namespace {

// The least score of a detection that the confusion matrix counts, and the least IoU of a match.
constexpr double kCountedScore = 0.3;
constexpr double kCountedOverlap = 0.5;

// Takes the free object that the detection overlaps most. One that is ignored stays free.
std::optional<Instance> take_match(std::vector<Instance>& free, const Found& found,
                                   bool of_its_class) {
  const auto overlap = [&](const Instance& object) {
    return of_its_class && object.label != found.label ? 0 : overlap_of(object.box, found.box);
  };
  const auto best = std::ranges::max_element(free, {}, overlap);
  if (best == free.end() || overlap(*best) < kCountedOverlap) return std::nullopt;
  Instance match = *best;
  if (!match.ignored) free.erase(best);
  return match;
}

}  // namespace

double review_image(const std::vector<Instance>& objects, const Fields& prediction,
                    Review& review) {
  Fields boxes_alone = prediction;
  boxes_alone.erase(kFoundMasks);
  std::vector<Instance> free_in_class = objects;
  std::vector<Instance> free = objects;
  double mistakes = 0;
  const auto count = [&](std::int64_t annotated, std::int64_t predicted) {
    ++review.confusions[{annotated, predicted}];
    if (annotated != predicted) ++mistakes;
  };
  for (const Found& found : found_in(boxes_alone, {.min_score = 1.0 / ScoreCounts::kSteps})) {
    const std::optional<Instance> own = take_match(free_in_class, found, /*of_its_class=*/true);
    if (!own || !own->ignored) review.scores[found.label].add(found.score, own.has_value());
    if (found.score < kCountedScore) continue;
    const std::optional<Instance> any = take_match(free, found, /*of_its_class=*/false);
    if (!any || !any->ignored) count(any ? any->label : kNoClass, found.label);
  }
  for (const Instance& object : objects)
    review.scores[object.label].annotated += object.ignored ? 0 : 1;
  for (const Instance& missed : free) {
    if (!missed.ignored) count(missed.label, kNoClass);
  }
  return mistakes;
}

}  // namespace keel::detection
