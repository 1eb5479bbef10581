#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds the datasets and transforms that MMOCR's tasks share.
void register_text(Registry& registry);

}  // namespace keel
