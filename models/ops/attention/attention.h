#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/core/random.h"

namespace keel {

/// softmax(queries keys^T / sqrt(D) + bias) values.
struct AttentionArguments {
  /// [N, heads, tokens, D], as is the result.
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
  /// [heads, tokens, tokens]. It gets a gradient too.
  at::Tensor bias;
};

/// It keeps the weight of every pair of tokens for backward, and can drop some of them.
at::Tensor attention_plain(const AttentionArguments& arguments, double dropout_rate = 0,
                           RandomKey key = RandomKey());

/// It keeps none of those weights: backward computes them again.
at::Tensor attention_fused(const AttentionArguments& arguments);

}  // namespace keel
