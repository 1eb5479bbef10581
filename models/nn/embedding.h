#pragma once

#include <cstdint>

#include <ATen/ATen.h>

#include "models/nn/fill.h"

namespace keel {

/// PyTorch's Embedding: a table of learnt vectors.
class Embedding final : public Layer {
 public:
  Embedding(std::int64_t count, std::int64_t width)
      : weight_(register_parameter("weight", at::empty({count, width}))) {}

  void reset(RandomKey key) override { fill_normal(weight_, 0, 1, key); }
  const at::Tensor& table() const { return weight_; }

 private:
  at::Tensor weight_;
};

}  // namespace keel
