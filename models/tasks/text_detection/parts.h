#pragma once

#include "models/text/record.h"
#include "runtime/config/registry.h"
#include "runtime/model/task.h"

namespace keel::text_detection {

/// The predictions for N images. Polygons are [N, K, P, 2] in the original images, and one with
/// fewer than P corners repeats its last. Scores are [N, K], with -1 after an image's last polygon.
inline constexpr const char* kFoundPolygons = "polygons";
inline constexpr const char* kFoundScores = "scores";

/// The text regions in one image's prediction.
std::vector<text::Region> found_regions(const Fields& prediction);

std::unique_ptr<Task> make_task(const DataInfo& data);

void register_transforms(Registry& registry);
void register_imgaug(Registry& registry);
void register_east_crop(Registry& registry);
void register_metric(Registry& registry);
void register_dbnet(Registry& registry);

}  // namespace keel::text_detection
