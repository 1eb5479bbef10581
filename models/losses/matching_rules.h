#pragma once

#include <string_view>

#include "models/ops/boxes/matching_kernel.h"
#include "runtime/config/options.h"

namespace keel {

/// Reads the options of MaxIoUAssigner, or of its form for boxes in space. `iou_calculator` is the
/// one value, in YAML, that the key of that name may have.
MatchingRules read_matching_rules(const Options& options, std::string_view iou_calculator);

}  // namespace keel
