#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// ConcatDataset, RepeatDataset and ClassBalancedDataset.
void register_dataset_wrappers(Registry& registry);

}  // namespace keel
