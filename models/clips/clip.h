// What video and sign recognition share: a clip's annotations, and a sample's fields.
#pragma once

#include <any>
#include <cstdint>
#include <string>
#include <vector>

#include "models/clips/frame_source.h"
#include "models/image/image.h"

namespace keel::clips {

struct Clip {
  std::string name;
  /// The clip's action, or its glosses in order.
  std::vector<std::int64_t> labels{};
  /// The number of frames, or 0 if the annotations do not say.
  std::int64_t frames = 0;
  /// The clip's glosses as they are written.
  std::string sentence{};
  /// Where the clip is annotated, such as "train.txt:12".
  std::string place{};
};

/// The clip in a `Sample::record`. Throws InputError if the record is from another task's dataset.
const Clip& clip_of(const std::any& record);

/// [clips, T] int64: the frames that a sampling step chose.
inline constexpr const char* kFrameNumbers = "frame_inds";
/// [views * T, H, W, 3] bytes in RGB order. A view is a crop of a clip. With keypoints alone, there
/// are no channels.
inline constexpr const char* kFrames = "imgs";
/// [frames, K, 2] float32, in pixels from the centre of the top left pixel. Until the frames are
/// decoded, the field has the keypoints of the whole video.
inline constexpr const char* kKeypoints = "keypoint";
/// [2] int64: the width and height that the whole video's keypoints refer to. Without this field
/// they refer to the frames as they are stored.
inline constexpr const char* kKeypointSize = "keypoint_size";
/// [2] float32: how far the frames have been enlarged, along x and y.
inline constexpr const char* kZoom = "scale_factor";

/// The video that the dataset opened. Throws InputError if it has been decoded already.
FrameSource& source_of(const Sample& sample);
/// The sample's frames. Throws InputError if they have not been decoded.
at::Tensor& frames_of(Sample& sample);

inline Size frame_size(const at::Tensor& frames) { return {frames.size(1), frames.size(2)}; }
/// Allocates [frames, H, W, channels] bytes. Throws InputError past 2^32 pixels.
at::Tensor allocate_clip(std::int64_t frames, Size size, std::int64_t channels);

/// Moves the keypoints as enlarging the frames by these `factors`, along x and y, would.
void zoom_keypoints(Sample& sample, const at::Tensor& factors);

/// These change every frame alike, and move the keypoints.
void crop_clip(Sample& sample, const Box& box);
void resize_clip(Sample& sample, Size size, const Resampling& resampling);

}  // namespace keel::clips
