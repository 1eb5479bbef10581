#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <ATen/core/Tensor.h>

namespace keel::clips {

/// The most frames that a video may have: over three days at 60 a second.
inline constexpr std::int64_t kMaxFrames = 1L << 24U;
/// For frames that come without their times.
inline constexpr double kUsualFrameRate = 25;

/// The frames of one video. It is opened for one sample, on one thread.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  /// The number of frames, which is at least 1.
  virtual std::int64_t count() const = 0;
  /// When a frame is shown, counted from the first.
  virtual double seconds_at(std::int64_t frame) const {
    return static_cast<double>(frame) / kUsualFrameRate;
  }
  /// Reads frames as [n, H, W, 3] bytes in RGB order, as upstream does. `frames` count from 0, and
  /// may repeat and come in any order. Throws InputError if a frame cannot be read.
  at::Tensor read(std::span<const std::int64_t> frames);

 protected:
  /// Reads one frame as [H, W, 3], valid until the next call. Within a `read`, the frame numbers
  /// only rise, and `later` lists those still to come, starting with this one.
  virtual at::Tensor read_next(std::span<const std::int64_t> later) = 0;
};

/// Opens a video through FFmpeg, which gets only this file: no playlist, and no network. Throws
/// InputError. A build without FFmpeg has no_ffmpeg.cpp.
std::unique_ptr<FrameSource> open_video(const std::string& path);

}  // namespace keel::clips
