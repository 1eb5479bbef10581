// What residual blocks share: stochastic depth, and dropout that draws from a layer's key.
#pragma once

#include <cstdint>

#include "runtime/config/options.h"
#include "runtime/model/layer.h"

namespace keel {

inline constexpr Bounds kDropRate{0, 0.99};

/// The rates of stochastic depth, which rise evenly from zero in a network's first block to its
/// `drop_path_rate` in the last.
class DepthRates {
 public:
  DepthRates(const Options& network, double fallback, std::int64_t blocks);

  double next() { return step_ * static_cast<double>(block_++); }

 private:
  double step_;
  std::int64_t block_ = 0;
};

/// What a branch adds to its block's input.
struct Branch {
  /// The layer whose key decides which samples lose the branch.
  const Layer& layer;
  at::Tensor output;
  double drop_path_rate = 0;
  /// A layer scale that broadcasts to `output`, or undefined.
  at::Tensor scale{};
};

at::Tensor add_branch(const at::Tensor& input, const Branch& branch, const ForwardContext& context);

/// Dropout with `layer`'s key, if that layer is training.
at::Tensor drop_in(const Layer& layer, const at::Tensor& values, double rate,
                   const ForwardContext& context);

/// [N, C, H, W] maps as [N, H, W, C] pixels, and back. Neither copies.
inline at::Tensor as_pixels(const at::Tensor& maps) { return maps.permute({0, 2, 3, 1}); }
inline at::Tensor as_maps(const at::Tensor& pixels) { return pixels.permute({0, 3, 1, 2}); }

/// [N, C, H, W] maps as [N, H * W, C] tokens, and back into maps of the size of `like`.
inline at::Tensor as_tokens(const at::Tensor& maps) { return as_pixels(maps).flatten(1, 2); }
inline at::Tensor as_maps(const at::Tensor& tokens, const at::Tensor& like) {
  return as_maps(tokens.unflatten(1, like.sizes().slice(2)));
}

}  // namespace keel
