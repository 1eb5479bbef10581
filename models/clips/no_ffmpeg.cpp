#include "models/clips/frame_source.h"
#include "runtime/core/error.h"

namespace keel::clips {

std::unique_ptr<FrameSource> open_video(const std::string& path) {
  throw InputError(
      "{}: this build of Keel has no FFmpeg to read videos with\n"
      "Extract the frames for RawframeDataset, or build Keel where FFmpeg is installed.",
      path);
}

}  // namespace keel::clips
