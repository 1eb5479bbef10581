#include "models/clips/frame_source.h"
#include "models/clips/video_writer.h"
#include "runtime/core/error.h"

namespace keel::clips {

std::unique_ptr<FrameSource> open_video(const std::string& path) {
  throw InputError(
      "{}: this build of Keel has no FFmpeg to read videos with\n"
      "Extract the frames for RawframeDataset, or build Keel where FFmpeg is installed.",
      path);
}

std::unique_ptr<VideoWriter> write_video(const fs::path& path, Size /*size*/,
                                         double /*frames_a_second*/) {
  throw InputError("{}: this build of Keel has no FFmpeg to write videos with", path.string());
}

}  // namespace keel::clips
