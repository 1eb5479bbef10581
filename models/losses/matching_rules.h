#pragma once

#include <string_view>

#include "models/ops/boxes/matching_kernel.h"
#include "runtime/config/options.h"

namespace keel {

/// Refuses an `iou_calculator` of another type.
void require_iou_calculator(const Options& assigner, std::string_view type);

/// Reads the options of MaxIoUAssigner, or of its form for boxes in space. `iou_calculator` is the
/// one type that the key of that name may have.
MatchingRules read_matching_rules(const Options& options, std::string_view iou_calculator);

}  // namespace keel
