#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Saboteur, a model that makes faults happen in another, and SpoilSamples, a transform.
void register_saboteurs(Registry& registry);

/// Components that write down what a run does: ListLoads, a transform, and the hooks ListCalls,
/// ListStalls and Dump.
void register_witnesses(Registry& registry);

}  // namespace keel
