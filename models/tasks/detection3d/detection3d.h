#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// MMDetection3D's components for KITTI: MVX-Net and its form for lidar alone.
void register_detection3d(Registry& registry);

}  // namespace keel
