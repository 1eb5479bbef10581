#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MMDetection's components for object detection.
void register_detection(Registry& registry);

}  // namespace keel
