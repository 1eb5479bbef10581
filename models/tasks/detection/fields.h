// The fields that detection's datasets, transforms, models and metrics hand to one another.
// A box is (left, top, right, bottom) in pixels.
#pragma once

namespace keel::detection {

/// A sample's boxes, after LoadAnnotations: [n, 4] float32 in the current image, where n may be 0.
inline constexpr const char* kBoxes = "gt_bboxes";
/// [n] int64.
inline constexpr const char* kLabels = "gt_bboxes_labels";
/// [n] bool: crowds and difficult objects, which count as neither object nor background.
inline constexpr const char* kIgnored = "gt_ignore_flags";
/// [2] float64: a resized sample's width and height, divided by those before the resize.
inline constexpr const char* kScaleFactor = "scale_factor";

/// The predicted boxes for N images: [N, K, 4] in the original images, with the best score first.
inline constexpr const char* kFoundBoxes = "bboxes";
/// [N, K].
inline constexpr const char* kFoundScores = "scores";
/// [N, K] int64, and -1 after an image's last detection.
inline constexpr const char* kFoundLabels = "labels";
/// From a model with masks: [N, runs, 4] int32, laid out as kMaskRuns, with each run's detection as
/// its number. The runs are in the original images, and rows of -1 follow an image's last.
inline constexpr const char* kFoundMasks = "masks";
/// With the masks: [N, 2] int64, each original image's height and width.
inline constexpr const char* kFoundMaskSizes = "mask_sizes";

}  // namespace keel::detection
