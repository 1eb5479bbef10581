#include "models/clips/colour_jitter.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/colour_jitter.h"
#include "models/clips/clip.h"
#include "models/image/colour.h"

namespace keel::clips {
namespace {

// A change takes one frame of RGB floats, which it may overwrite.
using Change = at::Tensor (*)(const at::Tensor& frame, double factor);

at::Tensor grey_of(const at::Tensor& frame) {
  return frame.matmul(at::tensor({0.2989F, 0.587F, 0.114F})).unsqueeze(2);
}

at::Tensor to_bytes(const at::Tensor& frame) { return frame.clamp_(0, 255).to(at::kByte); }

at::Tensor brighten(const at::Tensor& frame, double factor) { return frame.mul_(factor); }

at::Tensor change_contrast(const at::Tensor& frame, double factor) {
  const at::Tensor mean = grey_of(frame).mean();
  return frame.mul_(factor).add_(mean, 1 - factor);
}

at::Tensor saturate(const at::Tensor& frame, double factor) {
  const at::Tensor grey = grey_of(frame);
  return frame.mul_(factor).add_(grey, 1 - factor);
}

// In RGB the hue circle runs the other way round than in the BGR that `adjust_hue` takes.
at::Tensor turn_hue(const at::Tensor& frame, double turns) {
  return adjust_hue(to_bytes(frame), -turns).to(at::kFloat);
}

constexpr std::array<Change, 4> kChanges{brighten, change_contrast, saturate, turn_hue};
constexpr std::array<double, 4> kNeutral{1, 1, 1, 0};

}  // namespace

ClipColorJitter::ClipColorJitter(const Options& options)
    : ranges_(read_jitter_ranges(options, {0.5, 0.5, 0.5, 0.1})),
      like_torchvision_(options.one_of("style", {"mmaction", "torchvision"}) == "torchvision") {}

void ClipColorJitter::apply(Sample& sample, Random& random) const {
  at::Tensor& frames = frames_of(sample);
  if (frames.numel() == 0) return;
  std::vector<std::pair<Change, double>> changes;
  for (const std::int64_t i : random.permutation(kChanges.size())) {
    const double factor = ranges_[i].draw(random);
    if (factor == kNeutral[i]) continue;
    const bool is_in_steps = kChanges[i] == turn_hue && !like_torchvision_;
    changes.emplace_back(kChanges[i], is_in_steps ? std::trunc(factor * 255) / 180 : factor);
  }
  const at::Tensor result = at::empty_like(frames);
  for (std::int64_t i = 0; i < frames.size(0); ++i) {
    at::Tensor frame = frames[i].to(at::kFloat);
    for (const auto& [change, factor] : changes) {
      frame = change(frame, factor);
      if (like_torchvision_) frame.clamp_(0, 255).round_();
    }
    result[i].copy_(to_bytes(frame));
  }
  frames = result;
}

}  // namespace keel::clips
