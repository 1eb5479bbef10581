// Lin et al., 2019, "TSM: Temporal Shift Module for Efficient Video Understanding". It matches
// MMAction2's TemporalShift.
#pragma once

#include <cstdint>
#include <memory>

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/map_layer.h"

namespace keel {

/// Before `layer` runs, some channels of each frame come from the next frame, and as many from the
/// frame before.
class TemporalShift final : public MapLayer {
 public:
  struct Shape {
    /// The frames of a clip, which follow one another in the batch.
    std::int64_t frames;
    /// One channel in so many moves each way.
    std::int64_t divisor;
  };

  TemporalShift(std::unique_ptr<MapLayer> layer, const Shape& shape)
      : shape_(shape), layer_(adopt("net", std::move(layer))) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const std::int64_t moved = maps.size(1) / shape_.divisor;
    const std::vector<at::Tensor> parts =
        as_pixels(maps)
            .unflatten(0, {-1, shape_.frames})
            .split_with_sizes({moved, moved, maps.size(1) - 2 * moved}, 4);
    const auto later_by = [](const at::Tensor& clips, std::int64_t frames) {
      return at::constant_pad_nd(clips, {0, 0, 0, 0, 0, 0, frames, -frames});
    };
    const at::Tensor shifted =
        at::cat({later_by(parts[0], -1), later_by(parts[1], 1), parts[2]}, 4);
    return layer_->forward(as_maps(shifted.flatten(0, 1)), context);
  }

 private:
  Shape shape_;
  std::shared_ptr<MapLayer> layer_;
};

}  // namespace keel
