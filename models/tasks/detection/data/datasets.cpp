#include "models/tasks/detection/data/parts.h"
#include "models/tasks/detection/parts.h"

namespace keel::detection {

void register_datasets(Registry& registry) {
  register_coco_dataset(registry);
  register_voc_datasets(registry);
  register_generated_dataset(registry);
  register_load_annotations(registry);
}

}  // namespace keel::detection
