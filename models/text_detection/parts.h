#pragma once

#include "runtime/config/registry.h"

namespace keel::text_detection {

/// Of the predictions for N images: [N, K, P, 2] in the original images, where a polygon with fewer
/// than P corners repeats its last, and [N, K] with -1 after an image's last polygon.
inline constexpr const char* kFoundPolygons = "polygons";
inline constexpr const char* kFoundScores = "scores";

void register_transforms(Registry& registry);
void register_imgaug(Registry& registry);
void register_metric(Registry& registry);
void register_dbnet(Registry& registry);

}  // namespace keel::text_detection
