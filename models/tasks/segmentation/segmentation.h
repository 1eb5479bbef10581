#pragma once

#include "models/layouts/layout.h"
#include "runtime/config/registry.h"
#include "runtime/data/samples.h"

namespace keel {

/// Adds MMSegmentation's components for semantic segmentation.
void register_segmentation(Registry& registry);

/// Masks with the names of their images.
std::optional<DataLayout> find_mask_folders(const DataFolder& folder);

namespace segmentation {

/// Adds a type of dataset for samples in memory, as keel/models.h describes it.
void add_samples(Registry& registry, std::string_view type, Samples samples);

}  // namespace segmentation

}  // namespace keel
