#pragma once

#include "runtime/config/registry.h"
#include "runtime/data/samples.h"

namespace keel {

/// Adds MMSegmentation's components for semantic segmentation.
void register_segmentation(Registry& registry);

namespace segmentation {

/// Adds a type of dataset for samples in memory, as keel/models.h describes it.
void add_samples(Registry& registry, std::string_view type, Samples samples);

}  // namespace segmentation

}  // namespace keel
