#pragma once

#include "runtime/config/registry.h"

namespace keel::detection {

void register_coco_metric(Registry& registry);
void register_voc_metric(Registry& registry);

}  // namespace keel::detection
