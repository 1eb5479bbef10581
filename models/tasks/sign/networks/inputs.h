// A batch of videos of several lengths, and what the two streams see of it.
#pragma once

#include <span>

#include "models/clips/clip.h"
#include "runtime/device/compute.h"

namespace keel::sign {

/// [N] int64: each video's number of frames before padding.
inline constexpr const char* kLengths = "lengths";
/// [N, L] int64: each video's gloss labels, padded with -1.
inline constexpr const char* kGlosses = "glosses";

/// Short videos repeat their last frame. The batch always has frames, which have no channels unless
/// `with_pixels`.
Fields collate_videos(std::span<const Sample> samples, bool with_pixels);

/// A Gaussian of values from -1 to 1 about each keypoint, at half the frames' height and width.
/// `points` is [N, T, K, 2] and `sigmas` [N, 2], in the pixels of frames of that `size`.
at::Tensor draw_heatmaps(const at::Tensor& points, const at::Tensor& sigmas, Size size,
                         const Compute& compute);

}  // namespace keel::sign
