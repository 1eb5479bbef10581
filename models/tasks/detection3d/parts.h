#pragma once

#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::detection3d {

std::unique_ptr<Task> make_task(const DataInfo& data, bool needs_image);

void register_kitti_dataset(Registry& registry);
void register_generated_dataset(Registry& registry);
void register_loading(Registry& registry);
void register_augmentations(Registry& registry);
void register_object_augmentations(Registry& registry);
void register_pillars(Registry& registry);
void register_kitti_metric(Registry& registry);
void register_voxel_encoders(Registry& registry);
void register_second(Registry& registry);
void register_detectors(Registry& registry);

}  // namespace keel::detection3d
