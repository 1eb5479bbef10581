#include "models/tasks/detection/detection.h"

#include "models/tasks/detection/parts.h"

namespace keel {

void register_detection(Registry& registry) {
  detection::register_datasets(registry);
  detection::register_transforms(registry);
  detection::register_metrics(registry);
  detection::register_networks(registry);
}

}  // namespace keel
