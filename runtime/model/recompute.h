// Activation checkpointing: a part of the network keeps only its inputs, and runs again in
// backward.
#pragma once

#include <functional>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

using Segment =
    std::function<std::vector<at::Tensor>(const std::vector<at::Tensor>&, const ForwardContext&)>;

/// Runs `segment`, whose trainable weights are `owner`'s. If `context.recomputes`, what it computes
/// on the way is dropped. The second run has the same random key, and records no batch statistics.
///
/// The segment outlives this call, so it may capture layers and values, and no local by reference.
std::vector<at::Tensor> run_segment(const Layer& owner, const std::vector<at::Tensor>& inputs,
                                    const ForwardContext& context, const Segment& segment);

/// The same for the `forward` of a layer of one input and one output.
template <class Block>
at::Tensor run_block(const Block& block, const at::Tensor& input, const ForwardContext& context) {
  return run_segment(block, {input}, context, [&block](const auto& inputs, const auto& inner) {
    return std::vector{block.forward(inputs[0], inner)};
  })[0];
}

}  // namespace keel
