#include "models/ops/tokens/tokens.h"

#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/linear.h"
#include "models/ops/norm/chunks.h"
#include "models/ops/tokens/tokens_simd.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool has_token_kernels(const at::Tensor& tokens, const Compute& compute) {
  return compute.tuned && tokens.is_cpu() && tokens.numel() > 0 &&
         (tokens.scalar_type() == at::kFloat || tokens.scalar_type() == at::kBFloat16);
}

tokens_simd::Matrix matrix_of(const at::Tensor& tokens) {
  return {tokens.data_ptr(), tokens.scalar_type() == at::kBFloat16};
}

tokens_simd::Rows rows_of(const fused_norm_simd::Rows& chunk) {
  return {chunk.begin, chunk.end, chunk.channels};
}

struct FusedLayerNorm : torch::autograd::Function<FusedLayerNorm> {
  static tokens_simd::Normalisation describe(const at::Tensor& x, const at::Tensor& weight,
                                             const at::Tensor& moments) {
    return {matrix_of(x), weight.const_data_ptr<float>(), moments.data_ptr<float>()};
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias, float eps, c10::ScalarType dtype) {
    const at::Tensor moments = at::empty({x.numel() / x.size(-1), 2}, at::kFloat);
    const at::Tensor y = at::empty(x.sizes(), dtype);
    Chunks(as_line_of_pixels(x), 1)
        .for_each([norm = describe(x, weight, moments), shift = bias.const_data_ptr<float>(), eps,
                   out = matrix_of(y)](const auto& chunk, auto /*offset*/) {
          tokens_simd::normalize(rows_of(chunk), norm, shift, eps, out);
        });
    context->save_for_backward({x, weight, moments});
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor dy = outputs[0].contiguous();
    const at::Tensor dx = at::empty(dy.sizes(), saved[0].options());
    const Chunks chunks(as_line_of_pixels(dx), 1);
    const auto [d_bias, d_weight] =
        chunks.means([norm = describe(saved[0], saved[1], saved[2]), gradient = matrix_of(dy),
                      out = dx.data_ptr()](const auto& chunk, auto /*offset*/, float* sums) {
          tokens_simd::pass_back(rows_of(chunk), norm, gradient, out, sums);
        });
    return {dx,
            at::tensor(d_weight).mul_(chunks.rows()),
            at::tensor(d_bias).mul_(chunks.rows()),
            {},
            {}};
  }
};

// Each sample is a segment of the chunks.
struct FusedScaledSum : torch::autograd::Function<FusedScaledSum> {
  // Gives the branch of the sample that has that offset.
  static auto describe(const at::Tensor& branch, const at::Tensor& factors,
                       const at::Tensor& scale) {
    return [values = matrix_of(branch), own = factors.const_data_ptr<float>(),
            shared = scale.const_data_ptr<float>(), channels = scale.size(0)](std::int64_t offset) {
      return tokens_simd::Scaled{values, own[offset / channels], shared};
    };
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& branch,
                            const at::Tensor& factors, const at::Tensor& scale) {
    const at::Tensor y = at::empty(x.sizes(), at::kFloat);
    Chunks(as_line_of_pixels(x), factors.size(0))
        .for_each([branch_at = describe(branch, factors, scale), in = matrix_of(x),
                   out = y.data_ptr<float>()](const auto& chunk, std::int64_t offset) {
          tokens_simd::add(rows_of(chunk), in, branch_at(offset), out);
        });
    // Only the scale's gradient needs the branch.
    context->save_for_backward({factors, scale, scale.requires_grad() ? branch : at::Tensor()});
    context->saved_data["dtype"] = branch.scalar_type();
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const bool trains = saved[2].defined();
    const at::Tensor dy = outputs[0].contiguous();
    const at::Tensor d_branch = at::empty(dy.sizes(), context->saved_data["dtype"].toScalarType());
    const Chunks chunks(as_line_of_pixels(dy), saved[0].size(0));
    const auto visit = [branch_at = describe(trains ? saved[2] : d_branch, saved[0], saved[1]),
                        gradient = dy.const_data_ptr<float>(), out = d_branch.data_ptr()](
                           const auto& chunk, std::int64_t offset, float* sums = nullptr) {
      tokens_simd::pass_back(rows_of(chunk), branch_at(offset), gradient, out, sums);
    };
    if (!trains) {
      chunks.for_each(visit);
      return {dy, d_branch, {}, {}};
    }
    const at::Tensor means = at::tensor(chunks.means(visit)[0]).view({-1, dy.size(-1)});
    return {dy, d_branch, {}, means.sum(0).mul_(chunks.rows())};
  }
};

}  // namespace

at::Tensor layer_norm(const LayerNormArguments& arguments, const Compute& compute) {
  const auto& [tokens, weight, bias, eps, dtype] = arguments;
  if (has_token_kernels(tokens, compute) && weight.scalar_type() == at::kFloat &&
      tokens.size(-1) == weight.size(0) && (dtype == at::kFloat || dtype == at::kBFloat16)) {
    return FusedLayerNorm::apply(tokens.contiguous(), weight, bias, static_cast<float>(eps), dtype);
  }
  return at::layer_norm(tokens.to(weight.dtype()), weight.sizes(), weight, bias, eps).to(dtype);
}

at::Tensor scaled_sum(const ScaledSum& sum, const Compute& compute) {
  const auto& [input, branch, factors, scale] = sum;
  const auto are_rows = [&](const at::Tensor& tokens) {
    return has_token_kernels(tokens, compute) && tokens.is_contiguous() &&
           tokens.is_same_size(input);
  };
  const bool suits_scale = scale.defined() ? scale.dim() == 1 && scale.size(0) == input.size(-1)
                                           : input.scalar_type() == at::kFloat;
  if (are_rows(input) && are_rows(branch) && suits_scale) {
    return FusedScaledSum::apply(input, branch,
                                 factors.defined() ? factors.to(at::kFloat) : at::ones({1}),
                                 scale.defined() ? scale : at::ones({input.size(-1)}));
  }
  // The factors go into the scale, which is much the smaller tensor.
  if (factors.defined())
    return at::addcmul(input, branch, scale.defined() ? scale * factors : factors);
  return scale.defined() ? at::addcmul(input, branch, scale) : input + branch;
}

}  // namespace keel
