// The fields that segmentation's datasets, transforms, models and metrics hand to one another.
#pragma once

#include <cstdint>

namespace keel::segmentation {

/// The label of pixels that are neither taught nor scored, besides any that an `ignore_index`
/// names. So there are at most 255 classes.
inline constexpr std::int64_t kVoid = 255;

/// Of a sample, from LoadAnnotations on: [H, W] uint8 labels, which move with the image. Of a
/// batch: [N, H, W], padded at the bottom and right.
inline constexpr const char* kMask = "gt_seg_map";
/// Of a batch: [N, 2] int64, the height and width of each mask before that padding.
inline constexpr const char* kMaskSizes = "gt_seg_map_sizes";

/// Of the predictions for N images: [N, H, W] uint8 labels, each at the top left, in the size of
/// the image's file.
inline constexpr const char* kPredicted = "pred_sem_seg";
/// [N, 2] int64: those heights and widths.
inline constexpr const char* kPredictedSizes = "pred_sem_seg_sizes";
/// [N, H, W] float32, from a model of two classes only: the probability of class 1.
inline constexpr const char* kForeground = "foreground";

}  // namespace keel::segmentation
