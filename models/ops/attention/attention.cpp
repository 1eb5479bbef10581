#include "models/ops/attention/attention.h"

#include <cmath>
#include <limits>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

double score_scale(const at::Tensor& queries) {
  return 1 / std::sqrt(static_cast<double>(queries.size(-1)));
}

// LibTorch's fused attention for CPUs gives the bias no gradient, so it serves forward only.
// Backward takes a head at a time, whose scores stay in the cache.
struct CpuAttention : torch::autograd::Function<CpuAttention> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& queries,
                            const at::Tensor& keys, const at::Tensor& values,
                            const at::Tensor& bias) {
    context->save_for_backward({queries, keys, values, bias});
    return std::get<0>(at::_scaled_dot_product_flash_attention_for_cpu(queries, keys, values, 0,
                                                                       false, bias.unsqueeze(0)));
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& bias = saved[3];
    variable_list gradients;
    for (const at::Tensor& input : saved) gradients.push_back(input.new_empty(input.sizes()));
    const double scale = score_scale(saved[0]);
    for (std::int64_t head = 0; head < bias.size(0); ++head) {
      const auto part = [&](const at::Tensor& all) { return all.select(1, head); };
      const at::Tensor queries = part(saved[0]) * scale;
      const at::Tensor keys = part(saved[1]).contiguous();
      const at::Tensor d_output = part(outputs[0]).contiguous();
      const at::Tensor weights = queries.bmm(keys.mT()).add_(bias[head]).softmax(-1);
      const at::Tensor d_scores = at::_softmax_backward_data(
          d_output.bmm(part(saved[2]).contiguous().mT()), weights, -1, weights.scalar_type());
      part(gradients[0]).copy_(d_scores.bmm(keys) * scale);
      part(gradients[1]).copy_(d_scores.mT().bmm(queries));
      part(gradients[2]).copy_(weights.mT().bmm(d_output));
      at::Tensor d_bias = gradients[3][head];
      at::sum_out(d_bias, d_scores, 0);
    }
    return gradients;
  }
};

}  // namespace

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
  const auto& [queries, keys, values, wide_bias, visible] = arguments;
  if (visible.defined()) return at::scaled_dot_product_attention(queries, keys, values, visible);
  if (!wide_bias.defined()) return at::scaled_dot_product_attention(queries, keys, values);
  const at::Tensor bias = wide_bias.to(queries.scalar_type());
  if (queries.is_cpu()) return CpuAttention::apply(queries, keys, values, bias);
  return at::scaled_dot_product_attention(queries, keys, values, bias.unsqueeze(0));
}

}  // namespace keel
