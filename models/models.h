#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds every task's components.
void register_models(Registry& registry);

}  // namespace keel
