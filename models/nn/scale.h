#pragma once

#include <string>

#include <ATen/ATen.h>

#include "runtime/model/layer.h"

namespace keel {

/// A learnt factor: one number, as in MMCV's Scale, or one for each channel, as in its LayerScale.
class Scale final : public Layer {
 public:
  Scale(const std::string& name, at::IntArrayRef shape, double start)
      : start_(static_cast<float>(start)), factor_(register_parameter(name, at::empty(shape))) {}

  void reset(RandomKey /*key*/) override { factor_.fill_(start_); }
  const at::Tensor& factor() const { return factor_; }

 private:
  /// The factor's starting value. Upstream rounds it to float32, whatever the model's precision.
  float start_;
  at::Tensor factor_;
};

}  // namespace keel
