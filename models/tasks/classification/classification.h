#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MMPreTrain's components for image classification.
void register_classification(Registry& registry);

}  // namespace keel
