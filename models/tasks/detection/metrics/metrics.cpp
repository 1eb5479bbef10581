#include "models/tasks/detection/metrics/parts.h"
#include "models/tasks/detection/parts.h"

namespace keel::detection {

void register_metrics(Registry& registry) {
  register_coco_metric(registry);
  register_voc_metric(registry);
}

}  // namespace keel::detection
