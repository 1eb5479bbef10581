#pragma once

#include <memory>
#include <optional>

#include <ATen/ATen.h>

#include "models/nn/branches.h"
#include "models/nn/conv2d.h"
#include "models/nn/feature_norm.h"
#include "runtime/model/tracing.h"

namespace keel {

/// Pads [N, H, W, C] pixels with zeros, at the bottom and right, to multiples of `side`.
inline at::Tensor pad_to_multiple(const at::Tensor& pixels, std::int64_t side) {
  const std::int64_t bottom = (side - pixels.size(1) % side) % side;
  const std::int64_t right = (side - pixels.size(2) % side) % side;
  if (side == 1) return pixels;
  return bottom + right == 0 && !is_traced()
             ? pixels
             : at::constant_pad_nd(pixels, {0, 0, 0, right, 0, bottom});
}

/// MMCV's PatchEmbed: a strided convolution, and perhaps a LayerNorm. Its maps have the weights'
/// precision, as the sum of a transformer's branches does.
class PatchEmbedding final : public MapLayer {
 public:
  /// If the patches do not overlap, the image is padded to a whole number of them.
  PatchEmbedding(const ConvShape& shape, std::optional<double> norm_eps)
      : tile_(shape.kernel_size == shape.stride ? shape.stride.height : 1),
        projection_(add<Conv2d>("projection", shape, ConvStyle{.bias = true})),
        norm_(norm_eps ? add<LayerNorm>("norm", shape.out_channels, *norm_eps) : nullptr) {}

  at::Tensor forward(const at::Tensor& maps, const ForwardContext& context) const override {
    const at::Tensor pixels =
        as_pixels(projection_->forward(as_maps(pad_to_multiple(as_pixels(maps), tile_)), context));
    return as_maps(norm_ ? norm_->forward(pixels, context)
                         : pixels.to(context.compute.weight_dtype()));
  }

 private:
  std::int64_t tile_;
  std::shared_ptr<Conv2d> projection_;
  std::shared_ptr<LayerNorm> norm_;
};

}  // namespace keel
