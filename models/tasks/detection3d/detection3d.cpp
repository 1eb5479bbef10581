#include "models/tasks/detection3d/detection3d.h"

#include "models/tasks/detection3d/parts.h"

namespace keel {

void register_detection3d(Registry& registry) {
  detection3d::register_kitti_dataset(registry);
  detection3d::register_generated_dataset(registry);
  detection3d::register_loading(registry);
  detection3d::register_augmentations(registry);
  detection3d::register_object_augmentations(registry);
  detection3d::register_pillars(registry);
  detection3d::register_kitti_metric(registry);
  detection3d::register_voxel_encoders(registry);
  detection3d::register_second(registry);
  detection3d::register_detectors(registry);
}

}  // namespace keel
