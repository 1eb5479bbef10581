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
  /// [frames, 1, 2]: its middle.
  at::Tensor keypoints;
};

/// A square video of `side` pixels. For each of `moves` the shape crosses it, in `frames_per_move`.
MovingShape move_shape(const std::vector<std::int64_t>& moves, std::int64_t frames_per_move,
                       std::int64_t side, RandomKey key);

}  // namespace keel::clips
