#pragma once

#include <cstdint>

#include "models/ops/activation.h"
#include "runtime/model/layer.h"

namespace keel {

class Linear final : public Layer {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, bool bias = true);

  void reset(RandomKey key) override;
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const;
  /// The forward pass with `bias`, which may be undefined, in place of the layer's own.
  at::Tensor forward(const at::Tensor& input, const at::Tensor& bias,
                     const ForwardContext& context) const;
  /// Runs `first`, then the activation, then this layer. Both layers have a bias.
  at::Tensor forward_after(const Linear& first, Activation activation, const at::Tensor& input,
                           const ForwardContext& context) const;

 private:
  /// Within `FixedWeights`, the weights are packed once, and the product applies the activation.
  bool is_fixed(const at::Tensor& input, const ForwardContext& context) const;
  at::Tensor forward_fixed(const at::Tensor& input, Activation activation,
                           const ForwardContext& context) const;

  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace keel
