#pragma once

#include <cstdint>

#include <ATen/ATen.h>

#include "runtime/model/layer.h"

namespace keel {

/// Normalises the last dimension.
class LayerNorm final : public Norm {
 public:
  LayerNorm(std::int64_t channels, double eps)
      : eps_(eps),
        weight_(register_parameter("weight", at::empty({channels}))),
        bias_(register_parameter("bias", at::empty({channels}))) {}

  void reset(RandomKey /*key*/) override {
    weight_.fill_(1);
    bias_.zero_();
  }

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const {
    return context.output(*this, at::layer_norm(input.to(weight_.scalar_type()), weight_.sizes(),
                                                weight_, bias_, eps_));
  }

 private:
  double eps_;
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace keel
