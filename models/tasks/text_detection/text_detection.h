#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MMOCR's components for text detection.
void register_text_detection(Registry& registry);

}  // namespace keel
