#include "models/detection/metrics/parts.h"
#include "models/detection/parts.h"

namespace keel::detection {

void register_metrics(Registry& registry) {
  register_coco_metric(registry);
  register_voc_metric(registry);
}

}  // namespace keel::detection
