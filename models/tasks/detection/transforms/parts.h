#pragma once

#include "runtime/config/registry.h"

namespace keel::detection {

/// RandomCrop, MinIoURandomCrop and Expand.
void register_crops(Registry& registry);
/// PhotoMetricDistortion.
void register_distortion(Registry& registry);
/// Mosaic and MixUp, and their cached forms.
void register_mixing(Registry& registry);

}  // namespace keel::detection
