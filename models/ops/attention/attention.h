#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/random/dropout.h"
#include "runtime/device/compute.h"

namespace keel {

/// softmax(queries keys^T / sqrt(D) + bias) values.
struct AttentionArguments {
  /// [N, heads, tokens, D]. The result has this shape too.
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
  /// [heads, tokens, tokens], or undefined. The bias gets a gradient too.
  at::Tensor bias;
  /// If defined, in place of a bias: whether each query sees each key. It broadcasts to [N, heads,
  /// queries, keys].
  at::Tensor visible{};
};

/// Attention that saves the weight of every pair of tokens for backward, and supports dropout.
at::Tensor attention_plain(const AttentionArguments& arguments, double dropout_rate = 0,
                           RandomKey key = RandomKey(), Dropout drop = dropout);

/// Attention that saves no attention weights: backward computes them again.
at::Tensor attention_fused(const AttentionArguments& arguments);

/// Attention in the form that suits `compute` and the rate of dropout.
inline at::Tensor attend(const AttentionArguments& arguments, double dropout_rate, RandomKey key,
                         const Compute& compute) {
  return compute.tuned && dropout_rate == 0
             ? attention_fused(arguments)
             : attention_plain(arguments, dropout_rate, key, dropout_in_parallel);
}

}  // namespace keel
