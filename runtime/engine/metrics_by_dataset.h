#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MultiDatasetsEvaluator, which scores each part of a ConcatDataset on its own.
void register_metrics_by_dataset(Registry& registry);

}  // namespace keel
