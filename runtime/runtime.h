#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds what every task shares: dataset wrappers, optimisers, schedulers and hooks.
void register_runtime(Registry& registry);

}  // namespace keel
