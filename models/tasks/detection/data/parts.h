#pragma once

#include "runtime/config/registry.h"

namespace keel::detection {

void register_coco_dataset(Registry& registry);
void register_voc_datasets(Registry& registry);
void register_generated_dataset(Registry& registry);
void register_yolo_dataset(Registry& registry);

}  // namespace keel::detection
