#pragma once

#include <memory>

#include "models/image/image.h"
#include "runtime/core/files.h"

namespace keel::clips {

/// An MP4 file that is being written. It throws ResourceError.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  /// Adds a BGR image of bytes, which is shown from that time on.
  virtual void add(const at::Tensor& pixels, double seconds) = 0;
  /// Gives the file its name. Without this call, nothing is left of it.
  virtual void finish() = 0;
};

/// It encodes H.264 if FFmpeg can, and otherwise MPEG-4. Odd sides grow by a pixel.
std::unique_ptr<VideoWriter> write_video(const fs::path& path, Size size, double frames_a_second);

}  // namespace keel::clips
