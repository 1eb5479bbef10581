// What COCO's and Pascal VOC's scores have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "models/tasks/detection/metrics/ground_truth.h"

namespace keel::detection {

/// The score when there is no object to find.
inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

/// One class's objects and detections, sorted by image. An image's detections go by falling score.
struct ClassBoxes {
  std::vector<Object> objects;
  std::vector<Detection> detections;

  /// Calls `visit(objects, detections)` for each image that has detections.
  void for_each_image(const auto& visit) const {
    for (auto first = detections.begin(); first != detections.end();) {
      const auto last = std::find_if(first, detections.end(), [&](const Detection& detection) {
        return detection.image != first->image;
      });
      visit(std::span<const Object>(
                std::ranges::equal_range(objects, first->image, {}, &Object::image)),
            std::span<const Detection>(first, last));
      first = last;
    }
  }

  /// The positions in `detections` by falling score. Ties keep their order.
  std::vector<std::int32_t> ranking() const;
};

std::vector<ClassBoxes> split_by_class(std::span<const Object> objects,
                                       std::span<const Detection> detections,
                                       std::size_t class_count);

enum class Match : std::uint8_t { wrong, hit, ignored };

/// Precision against recall, built from matches in the order of their scores.
class PrecisionCurve {
 public:
  explicit PrecisionCurve(std::int64_t objects) : objects_(static_cast<double>(objects)) {}

  void add(Match match) {
    counted_ += match != Match::ignored;
    if (match == Match::hit) {
      precisions_.push_back(static_cast<double>(precisions_.size() + 1) /
                            static_cast<double>(counted_));
    }
  }

  /// The recall and the two average precisions below are kUndefined if there are no objects.
  double recall() const;
  /// The mean of the best precision at or beyond each recall of 0, 1/steps, ... 1.
  double sampled_precision(int steps) const;
  /// The mean of that best precision over all recalls: the area under the curve.
  double area() const;

 private:
  std::vector<double> envelope() const;

  double objects_;
  std::int64_t counted_ = 0;
  std::vector<double> precisions_;  // The precision at each hit.
};

/// The mean of the values that are defined.
class Mean {
 public:
  void add(double value);
  double value() const { return count_ == 0 ? kUndefined : sum_ / count_; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

}  // namespace keel::detection
