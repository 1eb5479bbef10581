#pragma once

#include "runtime/config/registry.h"

namespace keel::detection {

/// RandomCrop, MinIoURandomCrop and Expand.
void register_crops(Registry& registry);
/// PhotoMetricDistortion and YOLOXHSVRandomAug.
void register_distortion(Registry& registry);
/// Mosaic and MixUp, their cached forms, and CopyPaste.
void register_mixing(Registry& registry);

}  // namespace keel::detection
