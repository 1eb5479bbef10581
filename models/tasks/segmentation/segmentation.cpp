#include "models/tasks/segmentation/segmentation.h"

#include "models/tasks/segmentation/parts.h"

namespace keel {

void register_segmentation(Registry& registry) {
  segmentation::register_datasets(registry);
  segmentation::register_transforms(registry);
  segmentation::register_metrics(registry);
  segmentation::register_networks(registry);
}

}  // namespace keel
