// What generated videos are made of: a shape that moves over a noisy background.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "models/clips/frame_source.h"
#include "runtime/core/random.h"

namespace keel::clips {

/// "left", "right", "up" and "down".
std::vector<std::string> move_names();

struct MovingShape {
  std::unique_ptr<FrameSource> frames;
  /// [frames, 1, 2]: the shape's centre in each frame.
  at::Tensor keypoints;
};

/// A square video of `side` pixels. The shape crosses it once for each of `moves`, in
/// `frames_per_move` frames.
MovingShape move_shape(const std::vector<std::int64_t>& moves, std::int64_t frames_per_move,
                       std::int64_t side, RandomKey key);

}  // namespace keel::clips
