#include "models/tasks/detection/data/load_annotations.h"
#include "models/tasks/detection/data/parts.h"
#include "models/tasks/detection/parts.h"

namespace keel::detection {

void register_datasets(Registry& registry) {
  register_coco_dataset(registry);
  register_voc_datasets(registry);
  register_generated_dataset(registry);
  register_yolo_dataset(registry);
  registry.add<Transform, LoadAnnotations>("mmdet.LoadAnnotations");
}

}  // namespace keel::detection
