// Activation checkpointing: a part of the network keeps only its inputs, and runs again in
// backward.
#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

using Segment = std::function<at::Tensor(at::TensorList inputs, const ForwardContext&)>;

/// Runs `segment`, whose trainable weights are `owner`'s. If `context.recomputes`, what it computes
/// on the way is dropped. The second run has the same random key, and records no batch statistics.
///
/// The segment outlives this call, so it may capture layers and values, and no local by reference.
/// Any other tensor that needs a gradient must be among the `inputs`, or backward throws
/// InternalError.
at::Tensor run_segment(const Layer& owner, std::vector<at::Tensor> inputs,
                       const ForwardContext& context, const Segment& segment);

/// `run_segment` for `block.forward(input, values..., context)`. The tensors among `values` are
/// inputs too.
template <class Block, class... Values>
at::Tensor run_block(const Block& block, const at::Tensor& input, const ForwardContext& context,
                     const Values&... values) {
  std::vector<at::Tensor> inputs{input};
  // A tensor is captured as its place among the inputs.
  [[maybe_unused]] const auto capture = [&]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, at::Tensor>) {
      inputs.push_back(value);
      return [place = inputs.size() - 1](at::TensorList given) { return given[place]; };
    } else {
      return [value](at::TensorList /*given*/) { return value; };
    }
  };
  const Segment segment = [&block, getters = std::tuple{capture(values)...}](
                              at::TensorList given, const ForwardContext& inner) {
    return std::apply(
        [&](const auto&... get) { return block.forward(given[0], get(given)..., inner); }, getters);
  };
  return run_segment(block, std::move(inputs), context, segment);
}

}  // namespace keel
