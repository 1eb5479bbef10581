// Checks that keep out-of-range labels from the loss, and that notice classes that never occur.
#pragma once

#include <cstdint>

#include "runtime/model/model.h"

namespace keel::segmentation {

/// A label is below `class_count`, or is `ignore_index` or kVoid.
struct LabelRules {
  std::int64_t class_count;
  std::int64_t ignore_index;
};

/// Reads every mask, if `check` lets it decode. Throws InputError, with a file, its values and the
/// line of the config to change, for labels outside the rules, for a foreground that would be
/// ignored, for a mask of another size than its image, and for masks with nothing to learn from.
/// Warns of classes that training never sees.
void check_masks(const Dataset& dataset, const LabelRules& rules, const DataCheck& check);

/// One pass over the sample's mask, if it has one. Throws InputError for a label outside the rules.
void check_mask(const Sample& sample, const LabelRules& rules);

}  // namespace keel::segmentation
