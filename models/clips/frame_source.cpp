#include "models/clips/frame_source.h"

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

#include "models/clips/clip.h"

namespace keel::clips {

at::Tensor FrameSource::read(std::span<const std::int64_t> frames) {
  std::vector<std::int64_t> rising(frames.begin(), frames.end());
  std::ranges::sort(rising);
  rising.erase(std::ranges::unique(rising).begin(), rising.end());
  TORCH_CHECK(!rising.empty() && rising.front() >= 0 && rising.back() < count(), "no such frames");

  at::Tensor clip;
  for (std::span later(rising); !later.empty(); later = later.subspan(1)) {
    const at::Tensor pixels = read_next(later);
    if (!clip.defined()) clip = allocate_clip(std::ssize(frames), size_of(pixels), pixels.size(2));
    if (size_of(pixels) != frame_size(clip)) {
      throw InputError("frame {} is {} x {}, and those before it {} x {}", later.front(),
                       pixels.size(1), pixels.size(0), clip.size(2), clip.size(1));
    }
    for (std::int64_t i = 0; i < std::ssize(frames); ++i) {
      if (frames[i] == later.front()) clip[i].copy_(pixels);
    }
  }
  return clip;
}

}  // namespace keel::clips
