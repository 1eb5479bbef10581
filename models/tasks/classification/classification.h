#pragma once

#include "models/layouts/layout.h"
#include "runtime/config/registry.h"

namespace keel {

/// Adds MMPreTrain's components for image classification.
void register_classification(Registry& registry);

/// A folder for each class.
std::optional<DataLayout> find_class_folders(const DataFolder& folder);

}  // namespace keel
