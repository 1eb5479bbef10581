#include "models/ops/attention/attention.h"

#include <cmath>
#include <limits>

#include <ATen/ATen.h>

#include "models/ops/attention/cpu_attention.h"
#include "runtime/device/cpu.h"

namespace keel {
namespace {

double score_scale(const at::Tensor& queries) {
  return 1 / std::sqrt(static_cast<double>(queries.size(-1)));
}

// LibTorch's kernel for CPUs gives a bias no gradient. Without one, it is the faster in bf16 with
// AMX, and where a head's keys outgrow the cache.
bool suits_own_kernel(const AttentionArguments& arguments) {
  constexpr std::int64_t kMostKeyValues = 65536;
  const at::Tensor& keys = arguments.keys;
  if (!keys.is_cpu() || keys.scalar_type() == at::kDouble || keys.numel() == 0 ||
      arguments.queries.numel() == 0) {
    return false;
  }
  const bool uses_amx = keys.scalar_type() == at::kBFloat16 && cpu_has_amx();
  return arguments.bias.defined() || (!uses_amx && keys.size(-2) * keys.size(-1) <= kMostKeyValues);
}

}  // namespace

AttentionArguments split_heads(const at::Tensor& projections, std::int64_t heads,
                               const at::Tensor& bias) {
  const std::vector<at::Tensor> parts = projections.unflatten(-1, {3, heads, -1}).unbind(-3);
  return {parts[0].transpose(-3, -2), parts[1].transpose(-3, -2), parts[2].transpose(-3, -2), bias};
}

at::Tensor attention_plain(const AttentionArguments& arguments, double dropout_rate, RandomKey key,
                           Dropout drop) {
  const auto& [queries, keys, values, bias, visible] = arguments;
  const at::Tensor scores = (queries * score_scale(queries)).matmul(keys.mT());
  if (visible.defined()) scores.masked_fill_(~visible, -std::numeric_limits<double>::infinity());
  at::Tensor weights = (bias.defined() ? scores + bias : scores).softmax(-1);
  if (dropout_rate > 0) weights = drop(weights, dropout_rate, key);
  return weights.to(values.scalar_type()).matmul(values);
}

at::Tensor attention_fused(const AttentionArguments& arguments) {
  const auto& [queries, keys, values, bias, visible] = arguments;
  if (suits_own_kernel(arguments)) return attention_on_cpu(arguments);
  if (queries.dim() == 5 || (bias.defined() && queries.is_cpu())) return attention_plain(arguments);
  if (visible.defined()) return at::scaled_dot_product_attention(queries, keys, values, visible);
  if (!bias.defined()) return at::scaled_dot_product_attention(queries, keys, values);
  return at::scaled_dot_product_attention(queries, keys, values,
                                          bias.to(queries.scalar_type()).unsqueeze(0));
}

at::Tensor self_attention_fused(const at::Tensor& projections, std::int64_t heads,
                                const at::Tensor& bias) {
  const AttentionArguments arguments = split_heads(projections, heads, bias);
  return suits_own_kernel(arguments) ? self_attention_on_cpu(projections, heads, bias)
                                     : attention_fused(arguments);
}

}  // namespace keel
