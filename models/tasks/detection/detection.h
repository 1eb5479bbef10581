#pragma once

#include "models/layouts/layout.h"
#include "runtime/config/registry.h"
#include "runtime/data/samples.h"

namespace keel {

/// Adds MMDetection's components for object detection.
void register_detection(Registry& registry);

/// COCO's, YOLO's and Pascal VOC's layouts.
std::vector<std::optional<DataLayout>> find_box_layouts(const DataFolder& folder);

namespace detection {

/// Adds a type of dataset for samples in memory, as keel/models.h describes it.
void add_samples(Registry& registry, std::string_view type, Samples samples);

}  // namespace detection

}  // namespace keel
