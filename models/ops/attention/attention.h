#pragma once

#include <ATen/core/Tensor.h>

#include "models/ops/random/dropout.h"
#include "runtime/device/compute.h"

namespace keel {

/// softmax(queries keys^T / sqrt(D) + bias) values.
struct AttentionArguments {
  /// [N, heads, tokens, D], or [N, windows, heads, tokens, D]. The result has this shape too.
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
  /// [heads, tokens, tokens], [windows, heads, tokens, tokens], or undefined. It gets a gradient.
  at::Tensor bias;
  /// If defined, in place of a bias: whether each query sees each key. It broadcasts to [N, heads,
  /// queries, keys].
  at::Tensor visible{};
};

/// `projections` is [..., tokens, 3 * width]: the queries, keys and values, side by side.
AttentionArguments split_heads(const at::Tensor& projections, std::int64_t heads,
                               const at::Tensor& bias);

/// Attention that saves the weight of every pair of tokens for backward, and supports dropout.
at::Tensor attention_plain(const AttentionArguments& arguments, double dropout_rate = 0,
                           RandomKey key = RandomKey(), Dropout drop = dropout);

/// Attention that saves no attention weights: backward computes them again. Only the CPU has such a
/// form for windows, so other devices take the plain one.
at::Tensor attention_fused(const AttentionArguments& arguments);
/// `attention_fused` of `split_heads`, which is faster on the CPU.
at::Tensor self_attention_fused(const at::Tensor& projections, std::int64_t heads,
                                const at::Tensor& bias);

/// Attention in the form that suits `compute` and the rate of dropout.
inline at::Tensor attend(const AttentionArguments& arguments, double dropout_rate, RandomKey key,
                         const Compute& compute) {
  return compute.tuned && dropout_rate == 0
             ? attention_fused(arguments)
             : attention_plain(arguments, dropout_rate, key, dropout_in_parallel);
}

}  // namespace keel
