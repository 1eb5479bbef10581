#include "models/tasks/detection3d/networks/anchor_check.h"

#include <algorithm>
#include <map>

#include "models/tasks/detection3d/data/frame.h"

namespace keel::detection3d {
namespace {

// The bird's-eye-view IoU of an object and an anchor, when they are aligned in the best way.
double best_overlap(const Label& object, const std::vector<double>& anchor) {
  const auto [width, length] = std::minmax(object.width, object.length);
  const auto [anchor_width, anchor_length] = std::minmax(anchor[0], anchor[1]);
  const double shared = std::min(width, anchor_width) * std::min(length, anchor_length);
  return shared / (width * length + anchor_width * anchor_length - shared);
}

// How one class's objects fit each size of anchor.
struct Fit {
  Label example;
  std::vector<double> summed_overlaps;
  bool can_match = false;
};

}  // namespace

void check_anchors(const AnchorGrid& anchors, const std::vector<MatchingRules>& rules,
                   bool size_is_class, const Dataset& dataset, const DataCheck& check) {
  std::map<std::int64_t, Fit> fits;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    const auto [objects, labels] = FrameRecord::of(dataset.record(index)).objects();
    for (std::size_t i = 0; i < objects.size(); ++i) {
      Fit& fit = fits.try_emplace(labels[i], objects[i], std::vector<double>(anchors.size_count()))
                     .first->second;
      for (std::int64_t size = 0; size < anchors.size_count(); ++size) {
        const double overlap = best_overlap(objects[i], anchors.size(size));
        fit.summed_overlaps[size] += overlap;
        if (size_is_class && size != labels[i]) continue;
        fit.can_match = fit.can_match || overlap >= rules[size % std::ssize(rules)].least_overlap();
      }
    }
  }

  const bool any_matches =
      std::ranges::any_of(fits, [](const auto& fit) { return fit.second.can_match; });
  for (const auto& [label, fit] : fits) {
    const std::string example =
        fmt::format("such as one of {:g} x {:g} x {:g} m", fit.example.length, fit.example.width,
                    fit.example.height);
    const auto best = std::ranges::max_element(fit.summed_overlaps);
    // Neighbouring sizes, such as a car's and a van's, may fit about as well.
    if (size_is_class && fit.summed_overlaps[label] < 0.65 * *best) {
      throw InputError(
          "{}: the class {} has the anchor {}, and its boxes, {}, fit the anchor {}\nUnder "
          "assign_per_class, the anchors' sizes and ranges, and the assigners, must be in the "
          "order of the dataset's classes: {}.",
          check.key, fit.example.name, anchors.size(label), example,
          anchors.size(best - fit.summed_overlaps.begin()),
          fmt::join(dataset.classes().names, ", "));
    }
    if (fit.can_match || (any_matches && !size_is_class)) continue;
    throw InputError(
        "{}: no anchor can be matched with any box of the class {}, {}\nLabels must be in metres. "
        "If they are, give anchor_generator sizes like theirs.",
        check.key, fit.example.name, example);
  }
}

}  // namespace keel::detection3d
