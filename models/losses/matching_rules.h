#pragma once

#include <string_view>

#include "models/ops/boxes/matching_kernel.h"
#include "runtime/config/registry.h"

namespace keel {

/// MaxIoUAssigner, and its form for boxes in space.
struct Assigner {
  static constexpr std::string_view kKind = "assigner";
  using Context = NoContext;

  /// `overlaps` is the one `iou_calculator`, in YAML, that it takes.
  explicit Assigner(const Options& options, std::string_view overlaps = "{type: BboxOverlaps2D}");

  MatchingRules rules;
};

}  // namespace keel
