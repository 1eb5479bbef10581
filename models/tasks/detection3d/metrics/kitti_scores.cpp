#include "models/tasks/detection3d/metrics/kitti_scores.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <ATen/ATen.h>

#include "models/ops/boxes/boxes.h"
#include "runtime/core/text.h"

namespace keel::detection3d {
namespace {

constexpr int kRecallSteps = 40;

kernels::Corners<double> outline_of(const Label& label) {
  return {label.left, label.top, label.right, label.bottom};
}

// An `excused` object or detection can be matched, and the match is then neither right nor wrong.
enum class Role : std::uint8_t { counted, excused, unrelated };

struct Tally {
  double hits = 0;
  double false_alarms = 0;
  double alignment = 0;
};

// The matching in one frame, for one class, view, IoU threshold and difficulty.
class Trial {
 public:
  Trial(const Comparison& frame, const Question& question) : frame_(frame), question_(question) {
    const std::string wanted = lower_case(question.class_name);
    const Difficulty& limits = question.difficulty;
    for (const Label& object : frame.objects()) {
      const std::string name = lower_case(object.name);
      const bool is_alike = (wanted == "car" && name == "van") ||
                            (wanted == "pedestrian" && name == "person_sitting");
      const bool is_clear = object.occluded <= limits.occlusion &&
                            object.truncated <= limits.truncation &&
                            object.bottom - object.top > limits.height;
      objects_.push_back(role(name == wanted && is_clear, name == wanted || is_alike));
    }
    for (const Label& detection : frame.detections()) {
      const bool is_small = std::abs(detection.bottom - detection.top) < limits.height;
      detections_.push_back(role(!is_small && lower_case(detection.name) == wanted, is_small));
    }
  }

  std::int64_t counted_objects() const { return std::ranges::count(objects_, Role::counted); }

  // The scores of the hits, when each object takes its most confident match.
  void add_scores(std::vector<double>& scores) const {
    const auto merit = [&](std::size_t /*object*/, std::size_t d) { return score(d); };
    match(-HUGE_VAL, merit,
          [&](std::size_t /*object*/, std::size_t d) { scores.push_back(score(d)); });
  }

  // Counts hits and false alarms among the detections that score at least `least_score`, when each
  // object takes the detection that overlaps it most.
  void add_tally(double least_score, Tally& tally) const {
    const auto merit = [&](std::size_t o, std::size_t d) {
      return detections_[d] == Role::counted ? frame_.overlap(o, d, question_.view) : 0;
    };
    const std::vector<bool> spent = match(least_score, merit, [&](std::size_t o, std::size_t d) {
      tally.hits += 1;
      tally.alignment +=
          (1 + std::cos(frame_.objects()[o].alpha - frame_.detections()[d].alpha)) / 2;
    });
    for (std::size_t d = 0; d < spent.size(); ++d) {
      if (!spent[d] && detections_[d] == Role::counted && !is_unlabelled(d))
        tally.false_alarms += 1;
    }
  }

 private:
  static Role role(bool counts, bool is_excused) {
    if (counts) return Role::counted;
    return is_excused ? Role::excused : Role::unrelated;
  }

  double score(std::size_t detection) const { return frame_.detections()[detection].score; }

  // The objects choose in their order. Returns which detections were taken or took no part.
  std::vector<bool> match(double least_score, const auto& merit, const auto& on_hit) const {
    std::vector<bool> spent(detections_.size());
    for (std::size_t d = 0; d < spent.size(); ++d) {
      spent[d] = detections_[d] == Role::unrelated || score(d) < least_score;
    }
    for (std::size_t o = 0; o < objects_.size(); ++o) {
      if (objects_[o] == Role::unrelated) continue;
      std::optional<std::size_t> best;
      for (std::size_t d = 0; d < spent.size(); ++d) {
        if (spent[d] || frame_.overlap(o, d, question_.view) <= question_.overlap) continue;
        if (!best || merit(o, d) > merit(o, *best)) best = d;
      }
      if (!best) continue;
      spent[*best] = true;
      if (objects_[o] == Role::counted && detections_[*best] == Role::counted) on_hit(o, *best);
    }
    return spent;
  }

  // A DontCare region has no box in space, so it only excuses a detection in the image.
  bool is_unlabelled(std::size_t detection) const {
    const auto outline = outline_of(frame_.detections()[detection]);
    return question_.view == View::image &&
           std::ranges::any_of(frame_.objects(), [&](const Label& region) {
             return region.name == kDontCare &&
                    outline.intersection(outline_of(region)) / outline.area() > question_.overlap;
           });
  }

  const Comparison& frame_;
  const Question& question_;
  std::vector<Role> objects_;
  std::vector<Role> detections_;
};

// A score threshold for each recall level: the score of the next hit whose recall is no further
// from the level than the following hit's. A hit serves one level, so fewer than 41 objects cannot
// fill them all.
std::vector<double> choose_thresholds(std::vector<double> scores, double objects) {
  std::ranges::sort(scores, std::greater());
  std::vector<double> thresholds;
  double level = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double recall = static_cast<double>(i + 1) / objects;
    const double next = static_cast<double>(i + 2) / objects;
    if (i + 1 < scores.size() && next - level < level - recall) continue;
    thresholds.push_back(scores[i]);
    level += 1.0 / kRecallSteps;
  }
  return thresholds;
}

Averages average(const std::vector<Tally>& tallies, double Tally::* gain) {
  Averages sums{};
  double best = 0;
  for (auto level = std::min<std::int64_t>(std::ssize(tallies) - 1, kRecallSteps); level >= 0;
       --level) {
    const Tally& tally = tallies[level];
    best = std::max(best, tally.*gain / std::max(tally.hits + tally.false_alarms, 1.0));
    if (level % 4 == 0) sums[0] += best;
    if (level > 0) sums[1] += best;
  }
  return {100 * sums[0] / 11, 100 * sums[1] / kRecallSteps};
}

}  // namespace

Comparison::Comparison(std::span<const Label> objects, std::span<const Label> detections)
    : objects_(objects), detections_(detections) {
  const at::Tensor solid = cuboid_overlaps(upright_boxes(objects), upright_boxes(detections));
  const auto* pair = solid.const_data_ptr<double>();
  for (const Label& object : objects) {
    for (const Label& detection : detections) {
      overlaps_.insert(overlaps_.end(),
                       {outline_of(object).overlap(outline_of(detection)), pair[0], pair[1]});
      pair += 2;
    }
  }
}

Answer average_precision(std::span<const Comparison> frames, const Question& question) {
  std::vector<Trial> trials;
  std::vector<double> scores;
  std::int64_t objects = 0;
  for (const Comparison& frame : frames) {
    const Trial& trial = trials.emplace_back(frame, question);
    trial.add_scores(scores);
    objects += trial.counted_objects();
  }
  if (objects == 0) return {{NAN, NAN}, {NAN, NAN}};
  std::vector<Tally> tallies;
  for (const double threshold : choose_thresholds(scores, static_cast<double>(objects))) {
    Tally& tally = tallies.emplace_back();
    for (const Trial& trial : trials) trial.add_tally(threshold, tally);
  }
  return {average(tallies, &Tally::hits), average(tallies, &Tally::alignment)};
}

}  // namespace keel::detection3d
