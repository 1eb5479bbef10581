#include "models/tasks/detection/metrics/coco_scores.h"

#include <cmath>

#include <ATen/Parallel.h>

namespace keel::detection {
namespace {

struct AreaRange {
  double low;
  double high;

  bool holds(double area) const { return area >= low && area <= high; }
  bool counts(const Object& object) const { return !object.ignored && holds(object.area); }
};

constexpr std::array<AreaRange, 4> kAreas{{{0, 1e10}, {0, 1024}, {1024, 9216}, {9216, 1e10}}};
constexpr int kRecallSteps = 100;

// The IoU. Any part of a crowd matches it, so a crowd's overlap is divided by the detection's area.
double overlap(const CocoBox& found, const Object& object) {
  const Corners a = found.corners();
  const Corners b = object.box.corners();
  const double width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const double height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  return shared / (object.ignored ? found.area() : found.area() + object.box.area() - shared);
}

struct MeasuredMask {
  explicit MeasuredMask(const Segmentation& encoded) : pixels(encoded.mask(encoded.size)) {}

  double overlap(const MeasuredMask& object, bool is_crowd) const {
    if (pixels.empty() || object.pixels.empty() ||
        pixels.runs().back().column < object.pixels.runs().front().column ||
        object.pixels.runs().back().column < pixels.runs().front().column) {
      return 0;
    }
    const auto shared = static_cast<double>(pixels.shared_area(object.pixels));
    return shared / (is_crowd ? area : area + object.area - shared);
  }

  RunMask pixels;
  double area = static_cast<double>(pixels.area());
};

// Matches one class's detections in one image to its objects.
class Matcher {
 public:
  Matcher(std::span<const Object> objects, std::span<const Detection> detections, double lowest,
          bool by_masks)
      : objects_(objects), detections_(detections), ends_(detections.size()) {
    std::vector<MeasuredMask> masks;
    for (std::size_t o = 0; by_masks && o < objects.size(); ++o)
      masks.emplace_back(*objects[o].mask);
    for (std::size_t d = 0; d < detections.size(); ++d) {
      const auto mask = by_masks ? std::optional<MeasuredMask>(*detections[d].mask) : std::nullopt;
      areas_.push_back(mask ? mask->area : detections[d].box.area());
      for (std::size_t o = 0; o < objects.size(); ++o) {
        const double iou = mask ? mask->overlap(masks[o], objects[o].ignored)
                                : overlap(detections[d].box, objects[o]);
        if (iou >= lowest) candidates_.push_back({o, iou});
      }
      ends_[d] = candidates_.size();
    }
  }

  // Detections choose by falling score. Each prefers a free object that is not ignored, then the
  // highest IoU, then the last in the list.
  void match(const AreaRange& range, double threshold, Match* matches) {
    taken_.assign(objects_.size(), false);
    for (std::size_t d = 0, next = 0; d < detections_.size(); ++d) {
      std::optional<std::size_t> chosen;
      std::pair best(false, threshold);
      for (; next < ends_[d]; ++next) {
        const auto [o, iou] = candidates_[next];
        const std::pair merit(range.counts(objects_[o]), iou);
        if (iou < threshold || taken_[o] || merit < best) continue;
        chosen = o;
        best = merit;
      }
      if (chosen) {
        taken_[*chosen] = !objects_[*chosen].ignored;
        matches[d] = best.first ? Match::hit : Match::ignored;
      } else {
        matches[d] = range.holds(areas_[d]) ? Match::wrong : Match::ignored;
      }
    }
  }

 private:
  struct Candidate {
    std::size_t object;
    double iou;
  };

  std::span<const Object> objects_;
  std::span<const Detection> detections_;
  std::vector<double> areas_;  // Each detection's.
  std::vector<Candidate> candidates_;
  std::vector<std::size_t> ends_;  // Where each detection's `candidates_` end.
  std::vector<bool> taken_;
};

// Keeps the best `limit` detections of each image, and returns each one's place in its image.
std::vector<std::int64_t> keep_best(ClassBoxes& boxes, std::int64_t limit) {
  std::vector<Detection> kept;
  std::vector<std::int64_t> places;
  boxes.for_each_image([&](auto /*objects*/, std::span<const Detection> detections) {
    for (std::int64_t i = 0; i < std::min(limit, std::ssize(detections)); ++i) {
      kept.push_back(detections[i]);
      places.push_back(i);
    }
  });
  boxes.detections = std::move(kept);
  return places;
}

// Each detection's match, for each area range and threshold.
std::vector<std::vector<Match>> match_all(const ClassBoxes& boxes, const CocoRules& rules) {
  std::vector<double> thresholds = rules.thresholds;
  for (double& threshold : thresholds) threshold = std::min(threshold, 1 - 1e-10);
  std::vector matches(kAreas.size() * thresholds.size(),
                      std::vector<Match>(boxes.detections.size()));
  boxes.for_each_image([&](std::span<const Object> objects, std::span<const Detection> found) {
    Matcher matcher(objects, found, std::ranges::min(thresholds), rules.compares_masks);
    auto row = matches.begin();
    for (const AreaRange& range : kAreas) {
      for (const double threshold : thresholds) {
        matcher.match(range, threshold, &(*row++)[found.data() - boxes.detections.data()]);
      }
    }
  });
  return matches;
}

std::vector<std::array<double, 2>> score_class(ClassBoxes boxes, const CocoRules& rules) {
  const std::vector<std::int64_t> places = keep_best(boxes, rules.limits.back());
  const auto matches = match_all(boxes, rules);
  const std::vector<std::int32_t> ranking = boxes.ranking();

  std::vector<std::array<double, 2>> scores;
  for (std::size_t area = 0; area < kAreas.size(); ++area) {
    const auto objects = std::ranges::count_if(
        boxes.objects, [&](const Object& object) { return kAreas[area].counts(object); });
    for (const std::int64_t limit : rules.limits) {
      std::vector<std::int32_t> allowed = ranking;
      std::erase_if(allowed, [&](std::int32_t i) { return places[i] >= limit; });
      for (std::size_t t = 0; t < rules.thresholds.size(); ++t) {
        const std::vector<Match>& row = matches[area * rules.thresholds.size() + t];
        PrecisionCurve curve(objects);
        for (const std::int32_t i : allowed) curve.add(row[i]);
        scores.push_back({curve.sampled_precision(kRecallSteps), curve.recall()});
      }
    }
  }
  return scores;
}

}  // namespace

CocoScores::CocoScores(std::vector<ClassBoxes> classes, CocoRules rules)
    : rules_(std::move(rules)), scores_(classes.size()) {
  at::parallel_for(0, std::ssize(classes), 1, [&](std::int64_t begin, std::int64_t end) {
    for (auto i = begin; i < end; ++i) scores_[i] = score_class(std::move(classes[i]), rules_);
  });
}

double CocoScores::mean(const Query& query) const {
  const std::size_t count = rules_.thresholds.size();
  const std::size_t first =
      (static_cast<std::size_t>(query.area) * rules_.limits.size() + query.limit) * count;
  const std::span all(scores_);
  Mean mean;
  for (const auto& scores : query.label ? all.subspan(*query.label, 1) : all) {
    for (std::size_t t = 0; t < count; ++t) {
      if (query.threshold && std::abs(*query.threshold - rules_.thresholds[t]) > 1e-9) continue;
      mean.add(scores[first + t][static_cast<std::size_t>(query.quantity)]);
    }
  }
  return mean.value();
}

}  // namespace keel::detection
