#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MMSegmentation's components for semantic segmentation.
void register_segmentation(Registry& registry);

}  // namespace keel
