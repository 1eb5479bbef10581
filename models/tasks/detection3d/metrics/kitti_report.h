#pragma once

#include <string>
#include <vector>

#include "models/tasks/detection3d/metrics/kitti_scores.h"
#include "models/tasks/detection3d/space.h"
#include "runtime/core/named.h"

namespace keel::detection3d {

struct KittiReport {
  /// The scores under MMDetection3D's names, such as "Car_3D_AP40_moderate_strict". The names
  /// depend on the classes alone, and the first is the usual headline.
  Scalars scores;
  /// The table for the log and the report.
  std::vector<std::vector<std::string>> table;
};

/// Each of the `frames` has a list of `detections`. Recall counts only the objects within `range`.
KittiReport report_on(const std::vector<Frame>& frames,
                      const std::vector<std::vector<Label>>& detections,
                      const std::vector<std::string>& class_names, const Region& range);

}  // namespace keel::detection3d
