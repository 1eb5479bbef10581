#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/core/random.h"

namespace keel {

/// softmax(queries keys^T / sqrt(D) + bias) values.
struct AttentionArguments {
  /// [N, heads, tokens, D]. The result has this shape too.
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
  /// [heads, tokens, tokens], or undefined. The bias gets a gradient too.
  at::Tensor bias;
};

/// Attention that saves the weight of every pair of tokens for backward, and supports dropout.
at::Tensor attention_plain(const AttentionArguments& arguments, double dropout_rate = 0,
                           RandomKey key = RandomKey());

/// Attention that saves no attention weights: backward computes them again.
at::Tensor attention_fused(const AttentionArguments& arguments);

}  // namespace keel
