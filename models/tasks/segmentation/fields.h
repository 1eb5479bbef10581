// The fields that segmentation's datasets, transforms, models and metrics hand to one another.
#pragma once

#include <cstdint>

namespace keel::segmentation {

/// The label of pixels that losses and metrics ignore, besides any that an `ignore_index` names. So
/// there are at most 255 classes.
inline constexpr std::int64_t kVoid = 255;

/// A sample's mask, after LoadAnnotations: [H, W] uint8 labels, which move with the image. In a
/// batch it is [N, H, W], padded at the bottom and right.
inline constexpr const char* kMask = "gt_seg_map";
/// [N, 2] int64: the height and width of each mask in a batch, before that padding.
inline constexpr const char* kMaskSizes = "gt_seg_map_sizes";

/// The predicted labels for N images: [N, H, W] uint8. Each image's are at the top left, in its
/// original size.
inline constexpr const char* kPredicted = "pred_sem_seg";
/// [N, 2] int64: the original heights and widths.
inline constexpr const char* kPredictedSizes = "pred_sem_seg_sizes";
/// [N, H, W] float32, from a model of two classes only: the probability of class 1.
inline constexpr const char* kForeground = "foreground";

}  // namespace keel::segmentation
