#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/layouts/layout.h"

namespace keel::segmentation {

/// What the values in a dataset's masks stand for.
struct MaskLegend {
  std::vector<std::string> classes{};
  /// As a dataset takes it. Empty if each value is its label.
  std::map<std::string, int> label_map{};
  /// Whether they are soft or black and white.
  bool binarizes = false;
};

/// Reads all of those masks, and the folder's classes.txt, labelmap.txt or _classes.csv if it has
/// one. Throws InputError if the values cannot be classes, or do not go with the names.
MaskLegend make_legend(const std::vector<std::string>& masks, const DataFolder& folder, Log& log);

}  // namespace keel::segmentation
