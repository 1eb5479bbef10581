#pragma once

#include "runtime/config/registry.h"

namespace keel::segmentation {

void register_datasets(Registry& registry);
void register_transforms(Registry& registry);
void register_metrics(Registry& registry);
void register_networks(Registry& registry);

}  // namespace keel::segmentation
