// Activation checkpointing: a part of the network keeps only its inputs, and runs again in
// backward.
#pragma once

#include <functional>

#include "runtime/model/layer.h"

namespace keel {

using Segment = std::function<at::Tensor(const at::Tensor&, const ForwardContext&)>;

/// Runs `segment`, whose trainable weights are `owner`'s. If `context.recomputes`, what it computes
/// on the way is dropped. The second run has the same random key, and records no batch statistics.
///
/// The segment outlives this call, so it may capture layers and values, and no local by reference.
at::Tensor run_segment(const Layer& owner, const at::Tensor& input, const ForwardContext& context,
                       const Segment& segment);

/// The same for `block.forward(input, values..., context)`.
template <class Block>
at::Tensor run_block(const Block& block, const at::Tensor& input, const ForwardContext& context,
                     const auto&... values) {
  return run_segment(block, input, context, [&block, values...](const auto& x, const auto& inner) {
    return block.forward(x, values..., inner);
  });
}

}  // namespace keel
