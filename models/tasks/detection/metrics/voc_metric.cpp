#include <algorithm>
#include <cmath>

#include "models/tasks/detection/metrics/box_metric.h"
#include "models/tasks/detection/metrics/parts.h"
#include "models/tasks/detection/metrics/ranking.h"
#include "runtime/core/table.h"

namespace keel::detection {
namespace {

// Pascal VOC counts both edges of a box as its pixels. MMDetection does this in float32.
float overlap(const Corners& a, const Corners& b) {
  const auto length = [](double from, double to) {
    return static_cast<float>(to) - static_cast<float>(from) + 1;
  };
  const auto area = [&](const Corners& box) {
    return length(box.left, box.right) * length(box.top, box.bottom);
  };
  const float shared =
      std::max(length(std::max(a.left, b.left), std::min(a.right, b.right)), 0.0F) *
      std::max(length(std::max(a.top, b.top), std::min(a.bottom, b.bottom)), 0.0F);
  return shared / std::max(area(a) + area(b) - shared, 1e-6F);
}

// Each detection takes the object that it overlaps most, or nothing if a higher-scoring detection
// already took that object.
void match(std::span<const Object> objects, std::span<const Detection> detections, double threshold,
           std::vector<Match>& matches) {
  std::vector<bool> taken(objects.size());
  for (const Detection& detection : detections) {
    std::size_t chosen = 0;
    std::pair best(-1.0F, false);
    for (std::size_t o = 0; o < objects.size(); ++o) {
      const std::pair merit(overlap(detection.box.corners(), objects[o].box.corners()),
                            !objects[o].ignored);
      if (merit <= best) continue;
      chosen = o;
      best = merit;
    }
    if (best.first < static_cast<float>(threshold) || taken[chosen]) {
      matches.push_back(Match::wrong);
    } else {
      taken[chosen] = best.second;
      matches.push_back(best.second ? Match::hit : Match::ignored);
    }
  }
}

std::int64_t counted_objects(const ClassBoxes& boxes) {
  return std::ranges::count(boxes.objects, false, &Object::ignored);
}

PrecisionCurve curve_of(const ClassBoxes& boxes, double threshold) {
  std::vector<Match> matches;
  boxes.for_each_image(
      [&](auto objects, auto found) { match(objects, found, threshold, matches); });
  PrecisionCurve curve(counted_objects(boxes));
  for (const std::int32_t i : boxes.ranking()) curve.add(matches[i]);
  return curve;
}

class VocMetric final : public BoxMetric {
 public:
  VocMetric(const Options& options, const Context& context)
      : BoxMetric(options, context, "pascal_voc"),
        by_area_(options.one_of("eval_mode", {"11points", "area"}) == "area") {
    for (const double threshold : options.one_or_many<double>("iou_thrs", {0.5}, kFraction)) {
      const std::string name = full_name(fmt::format("AP{:02}", std::lround(100 * threshold)));
      if (thresholds_.contains(name)) options.fail("iou_thrs", "has two that give " + name);
      thresholds_[name] = threshold;
    }
    if (thresholds_.empty()) options.fail("iou_thrs", "is empty");
    if (options.one_or_many<std::string>("metric", {"mAP"}) != std::vector<std::string>{"mAP"}) {
      options.fail("metric", "must be mAP\nFor recall, use CocoMetric with `metric: proposal`.");
    }
    if (truth().objects().empty()) options.fail({}, "has no objects to score against");
    options.supports_only("scale_ranges", "null");
    options.inapplicable({"proposal_nums"});
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> result = thresholds_.names();
    result.insert(result.begin(), full_name("mAP"));
    return result;
  }

  Scalars compute(ProcessGroup& group) override { return evaluate(gather(group)); }

  Scalars score_file(const fs::path& predictions) override {
    return evaluate(truth().read_results(predictions, log()));
  }

 private:
  Scalars evaluate(const std::vector<Detection>& detections) const {
    const std::vector<std::string>& class_names = truth().class_names();
    const auto classes = split_by_class(truth().objects(), detections, class_names.size());
    Scalars values{{full_name("mAP"), kUndefined}};
    Mean over_thresholds;
    for (const auto& [name, threshold] : thresholds_) {
      std::vector<std::vector<std::string>> rows{
          {"class", "objects", "detections", "recall", "AP"}};
      Mean over_classes;
      for (std::size_t label = 0; label < classes.size(); ++label) {
        const PrecisionCurve curve = curve_of(classes[label], threshold);
        const double precision = by_area_ ? curve.area() : curve.sampled_precision(10);
        over_classes.add(precision);
        rows.push_back({class_names[label], std::to_string(counted_objects(classes[label])),
                        std::to_string(classes[label].detections.size()),
                        format_score(curve.recall()), format_score(precision)});
      }
      show({fmt::format("Pascal VOC at an IoU of {}", threshold), rows}, log());
      values[name] = over_classes.value();
      over_thresholds.add(over_classes.value());
    }
    values[full_name("mAP")] = over_thresholds.value();
    return values;
  }

  bool by_area_;
  Named<double> thresholds_;
};

}  // namespace

void register_voc_metric(Registry& registry) { registry.add<Metric, VocMetric>("mmdet.VOCMetric"); }

}  // namespace keel::detection
