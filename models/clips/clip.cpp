#include "models/clips/clip.h"

#include <ATen/ATen.h>

namespace keel::clips {

const Clip& clip_of(const std::any& record) {
  const auto* clip = std::any_cast<const Clip*>(&record);
  if (!clip) throw InputError("the dataset has no clips\nUse one for video or for sign language.");
  return **clip;
}

FrameSource& source_of(const Sample& sample) {
  const auto* source = std::any_cast<std::shared_ptr<FrameSource>>(&sample.source);
  if (!source) {
    throw InputError(
        "no video is open\nChoose the frames first, and decode them once, after that.");
  }
  return **source;
}

at::Tensor& frames_of(Sample& sample) {
  if (at::Tensor* frames = sample.fields.find(kFrames)) return *frames;
  throw InputError(
      "the frames are not decoded\nStart the pipeline with SampleFrames or StretchFrames, and then "
      "DecordDecode or RawFrameDecode.");
}

at::Tensor allocate_clip(std::int64_t frames, Size size, std::int64_t channels) {
  constexpr std::int64_t kMaxClipPixels = 1L << 32U;
  check_image_size(size);
  if (frames * size.height * size.width > kMaxClipPixels) {
    throw InputError("{} frames of {} x {} are past the limit of {} pixels", frames, size.width,
                     size.height, kMaxClipPixels);
  }
  return at::empty({frames, size.height, size.width, channels}, at::kByte);
}

void zoom_keypoints(Sample& sample, const at::Tensor& factors) {
  sample.fields[kKeypoints] = (sample.fields.at(kKeypoints) + 0.5) * factors - 0.5;
  sample.fields[kZoom] = sample.fields.at(kZoom) * factors;
}

void crop_clip(Sample& sample, const Box& box) {
  at::Tensor& frames = frames_of(sample);
  frames = frames.narrow(1, box.top, box.size.height).narrow(2, box.left, box.size.width);
  if (at::Tensor* points = sample.fields.find(kKeypoints)) {
    *points = *points - at::tensor({box.left, box.top});
  }
}

void resize_clip(Sample& sample, Size size, const Resampling& resampling) {
  const at::Tensor frames = frames_of(sample);
  size = {std::max<std::int64_t>(size.height, 1), std::max<std::int64_t>(size.width, 1)};
  if (size == frame_size(frames)) return;
  const at::Tensor& resized = frames_of(sample) =
      allocate_clip(frames.size(0), size, frames.size(3));
  for (std::int64_t i = 0; i < frames.size(0) && frames.size(3) > 0; ++i) {
    resized[i].copy_(resize(frames[i], size, resampling));
  }
  if (sample.fields.contains(kKeypoints)) {
    zoom_keypoints(sample, at::tensor({size.width, size.height}) /
                               at::tensor({frames.size(2), frames.size(1)}));
  }
}

}  // namespace keel::clips
