#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "models/tasks/detection/metrics/ranking.h"

namespace keel::detection {

struct CocoRules {
  /// The IoU thresholds.
  std::vector<double> thresholds;
  /// The most detections that count for one class in one image, in rising order.
  std::array<std::int64_t, 3> limits;
  /// Whether masks are compared, and not boxes. Then every object and detection has one.
  bool compares_masks = false;
};

/// COCO's precision and recall for every class, range of areas, limit and threshold, as pycocotools
/// computes them.
class CocoScores {
 public:
  enum class Quantity : std::uint8_t { precision, recall };
  enum class Area : std::uint8_t { all, small, medium, large };

  /// One number of a summary: the mean over all thresholds and classes, unless one is given.
  struct Query {
    Quantity quantity;
    Area area = Area::all;
    /// A position in `CocoRules::limits`.
    std::size_t limit = 2;
    std::optional<double> threshold{};
    std::optional<std::size_t> label{};
  };

  CocoScores(std::vector<ClassBoxes> classes, CocoRules rules);

  /// Returns kUndefined if no object qualifies, or the rules lack the threshold.
  double mean(const Query& query) const;

 private:
  CocoRules rules_;
  /// Indexed by class, then by area, limit and threshold, then by quantity.
  std::vector<std::vector<std::array<double, 2>>> scores_;
};

}  // namespace keel::detection
