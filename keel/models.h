// The part of the public API that needs Keel::models.
#pragma once

#include "keel/components.h"
#include "models/backbones/backbone.h"  // Backbone and Features are public.

namespace keel {

/// Adds every task's models, datasets, transforms and metrics.
void register_models(Registry& registry);

/// Like `add_samples`, for a dataset that works as a detection dataset of files does, with
/// LoadAnnotations in its pipeline and no LoadImageFromFile. Its samples have `img`, `gt_bboxes`
/// ([n, 4]: left, top, right and bottom in pixels) and `gt_bboxes_labels` ([n] int64). If the
/// pipeline loads masks, they also have `gt_masks` ([n, height, width], not 0 on the object).
void add_detection_samples(Registry& registry, std::string_view type, Samples samples);

/// Like `add_detection_samples`, for segmentation. Its samples have `img` and `gt_seg_map`
/// ([height, width] uint8; 255 is ignored).
void add_segmentation_samples(Registry& registry, std::string_view type, Samples samples);

}  // namespace keel
