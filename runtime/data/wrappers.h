#pragma once

#include "runtime/config/registry.h"
#include "runtime/data/transform.h"

namespace keel {

/// ConcatDataset, RepeatDataset, ClassBalancedDataset and MultiImageMixDataset.
void register_dataset_wrappers(Registry& registry);

/// The samples of `dataset`, which must outlive the result, under another pipeline than its own.
std::unique_ptr<Dataset> with_pipeline(const Dataset& dataset,
                                       std::shared_ptr<const Pipeline> pipeline);

}  // namespace keel
