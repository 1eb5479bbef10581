#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds the components for continuous sign language recognition.
void register_sign(Registry& registry);

}  // namespace keel
