// The steps that choose a video's frames, and decode them.

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/transforms.h"
#include "models/clips/clip.h"
#include "models/clips/clips.h"
#include "runtime/core/timeline.h"
#include "runtime/data/transform.h"

namespace keel::clips {
namespace {

using Numbers = std::vector<std::int64_t>;

constexpr Bounds kClipLength{1, 1e5};

// Clips of a fixed length: one at random from each part of the video, or for testing, evenly
// spread.
class SampleFrames final : public Transform {
 public:
  explicit SampleFrames(const Options& options)
      : length_(options.get<std::int64_t>("clip_len", kClipLength)),
        interval_(options.get_or<std::int64_t>("frame_interval", 1, kClipLength)),
        clips_(options.get_or<std::int64_t>("num_clips", 1, {1, 1000})),
        jitters_(options.get_or("temporal_jitter", false)),
        loops_(options.one_of("out_of_bound_opt", {"loop", "repeat_last"}) == "loop"),
        is_test_(options.get_or("test_mode", false)),
        centres_(options.one_of("test_placement", {"spread", "centered"}) == "centered") {
    options.supports_only("twice_sample", "false");
    options.supports_only("keep_tail_frames", "false");
    options.supports_only("target_fps", "null");
  }

  void apply(Sample& sample, Random& random) const override {
    const std::int64_t total = source_of(sample).count();
    Numbers frames;
    for (const std::int64_t start : choose_starts(total, random)) {
      for (std::int64_t i = 0, last = 0; i < length_; ++i) {
        const std::int64_t frame = start + i * interval_ + (jitters_ ? random.below(interval_) : 0);
        if (frame < total) last = frame;
        frames.push_back(loops_ ? frame % total : last);
      }
    }
    sample.fields[kFrameNumbers] = at::tensor(frames).view({clips_, length_});
  }

 private:
  // Python rounds halves to even, and so does lrint.
  static std::int64_t share_of(std::int64_t whole, std::int64_t part, std::int64_t parts) {
    return std::lrint(static_cast<double>(part) *
                      (static_cast<double>(whole) / static_cast<double>(parts)));
  }

  Numbers choose_starts(std::int64_t total, Random& random) const {
    if (!is_test_) return draw_starts(total, random);
    return centres_ ? centred_starts(total) : spread_starts(total);
  }

  Numbers draw_starts(std::int64_t total, Random& random) const {
    const std::int64_t room = total - length_ * interval_ + 1;
    Numbers starts(clips_);
    for (std::int64_t i = 0; i < clips_ && room > 0; ++i) {
      if (room >= clips_) {
        starts[i] = i * (room / clips_) + random.below(room / clips_);
      } else {
        starts[i] = room > 1 && total > clips_ ? random.below(room) : share_of(room, i, clips_);
      }
    }
    std::ranges::sort(starts);
    return starts;
  }

  Numbers spread_starts(std::int64_t total) const {
    const std::int64_t last = std::max<std::int64_t>(total - (length_ - 1) * interval_ - 1, 0);
    Numbers starts(clips_);
    for (std::int64_t i = 0; i < clips_; ++i) {
      if (length_ == 1) {
        starts[i] = (2 * i + 1) * total / (2 * clips_);
      } else {
        starts[i] = clips_ == 1 ? last / 2 : share_of(last, i, clips_ - 1);
      }
    }
    return starts;
  }

  // The middle of each part that training draws a start from.
  Numbers centred_starts(std::int64_t total) const {
    const std::int64_t room = std::max<std::int64_t>(total - length_ * interval_ + 1, 0);
    const double part = static_cast<double>(room) / static_cast<double>(clips_);
    Numbers starts(clips_);
    for (std::int64_t i = 0; i < clips_; ++i) {
      const double first = static_cast<double>(i) * part;
      starts[i] = static_cast<std::int64_t>(first + part / 2);
    }
    return starts;
  }

  std::int64_t length_;
  std::int64_t interval_;
  std::int64_t clips_;
  bool jitters_;
  bool loops_;
  bool is_test_;
  bool centres_;
};

// The whole video, at a multiple of four frames within a budget. With a `ratio_range` it is made
// faster or slower, by dropping or repeating frames at random.
class StretchFrames final : public Transform {
 public:
  explicit StretchFrames(const Options& options)
      : stretches_(options.has("ratio_range")),
        ratios_(read_range(options, "ratio_range", {1, 1}, {0, 16, true})),
        budget_(options.get_or<std::int64_t>("max_frames", 400, {kUnit, kClipLength.high}) / kUnit *
                kUnit),
        trims_(options.one_of("too_long", {"respace", "trim"}) == "trim") {}

  void apply(Sample& sample, Random& random) const override {
    const std::int64_t total = source_of(sample).count();
    sample.fields[kFrameNumbers] =
        at::tensor(stretches_ ? stretch(total, random) : fit(total)).unsqueeze(0);
  }

 private:
  static constexpr std::int64_t kUnit = 4;

  Numbers stretch(std::int64_t total, Random& random) const {
    const auto times = [&](double ratio) {
      return std::clamp(static_cast<std::int64_t>(ratio * static_cast<double>(total)), 1L, budget_);
    };
    const std::int64_t least = times(random.wants_worst_case() ? ratios_.high : ratios_.low);
    const std::int64_t length =
        divide_up(least + random.below(times(ratios_.high) - least + 1), kUnit) * kUnit;
    Numbers frames = random.permutation(total);
    frames.resize(std::min(length, total));
    while (std::ssize(frames) < length) frames.push_back(random.below(total));
    std::ranges::sort(frames);
    return frames;
  }

  // Trimming a video that is over the budget may cut glosses off with its ends.
  Numbers fit(std::int64_t total) const {
    Numbers frames(std::clamp(total / kUnit * kUnit, kUnit, budget_));
    const bool respaced = (total > budget_ && !trims_) || total < kUnit;
    const std::int64_t first = std::max<std::int64_t>(total - budget_, 0) / 2;
    for (std::int64_t i = 0; i < std::ssize(frames); ++i) {
      frames[i] = respaced ? i * total / std::ssize(frames) : first + i;
    }
    return frames;
  }

  bool stretches_;
  Range ratios_;
  std::int64_t budget_;
  bool trims_;
};

// Upstream opens the video here. Keel's datasets have done that.
class OpenVideo final : public Transform {
 public:
  explicit OpenVideo(const Options& options) {
    options.supports_only("io_backend", "disk");
    options.inapplicable({"num_threads"});
  }

  void apply(Sample& sample, Random& /*random*/) const override { source_of(sample); }
};

class DecodeFrames final : public Transform {
 public:
  explicit DecodeFrames(const Options& options) {
    options.supports_only("io_backend", "disk");
    options.supports_only("mode", "accurate");
    options.inapplicable({"decoding_backend", "multi_thread"});
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    FrameSource& source = source_of(sample);
    if (!sample.fields.contains(kFrameNumbers)) {
      throw InputError(
          "no frames have been chosen\nPut SampleFrames or StretchFrames before decoding.");
    }
    const at::Tensor numbers = sample.fields.at(kFrameNumbers).flatten();
    sample.fields[kFrames] = source.read(
        {numbers.const_data_ptr<std::int64_t>(), static_cast<std::size_t>(numbers.numel())});
    sample.source.reset();
    if (at::Tensor* points = sample.fields.find(kKeypoints)) {
      *points = points->index_select(0, numbers);
      sample.fields[kZoom] = at::ones({2});
      if (const at::Tensor* sides = sample.fields.find(kKeypointSize)) {
        const Size size = frame_size(frames_of(sample));
        zoom_keypoints(sample, at::tensor({size.width, size.height}) / *sides);
      }
    }
  }
};

}  // namespace
}  // namespace keel::clips

void keel::register_frame_sampling(Registry& registry) {
  registry.add<Transform, clips::SampleFrames>("mmaction.SampleFrames");
  registry.add<Transform, clips::StretchFrames>("StretchFrames");
  for (const std::string library : {"Decord", "PyAV", "OpenCV"}) {
    registry.add<Transform, clips::OpenVideo>("mmaction." + library + "Init");
    registry.add<Transform, clips::DecodeFrames>("mmaction." + library + "Decode");
  }
  registry.add<Transform, clips::DecodeFrames>("mmaction.RawFrameDecode");
}
