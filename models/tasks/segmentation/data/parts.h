#pragma once

#include "runtime/config/registry.h"

namespace keel::segmentation {

void register_file_datasets(Registry& registry);
void register_generated_dataset(Registry& registry);

}  // namespace keel::segmentation
