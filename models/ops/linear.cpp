#include "models/ops/linear.h"

#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/convolution.h"
#include "models/ops/norm/chunks.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// A bias is a normalisation with a scale of one, so the loops are those of fused BatchNorm.
struct FusedActivatedLinear : torch::autograd::Function<FusedActivatedLinear> {
  static fused_norm_simd::Affine affine(const at::Tensor& hidden, const at::Tensor& ones,
                                        const at::Tensor& hidden_bias, Activation activation) {
    return {hidden.const_data_ptr(), ones.const_data_ptr<float>(),
            hidden_bias.const_data_ptr<float>(), activation};
  }

  static c10::intrusive_ptr<ConvPlan> plan(const at::Tensor& hidden, const at::Tensor& weight) {
    return plan_for({hidden.sizes().vec(),
                     weight.sizes().vec(),
                     hidden.scalar_type(),
                     {1, 1},
                     {0, 0},
                     1,
                     /*bias=*/true});
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& hidden,
                            const at::Tensor& hidden_bias, const at::Tensor& weight,
                            const at::Tensor& bias, Activation activation) {
    const at::Tensor ones = at::ones_like(hidden_bias);
    const at::Tensor activated = at::empty_like(hidden);
    Chunks(hidden, 1).for_each([&, own = affine(hidden, ones, hidden_bias, activation),
                                out = activated.data_ptr()](const auto& rows, auto /*offset*/) {
      fused_norm_simd::normalize(rows, own, nullptr, out);
    });
    context->save_for_backward({hidden, hidden_bias, weight, ones});
    context->saved_data["activation"] = static_cast<std::int64_t>(activation);
    const c10::intrusive_ptr<ConvPlan> product = plan(hidden, weight);
    return product->forward(activated, product->pack(weight), bias, {});
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& hidden = saved[0];
    const at::Tensor dy = with_channels_last(outputs[0]);
    const c10::intrusive_ptr<ConvPlan> product = plan(hidden, saved[2]);
    const fused_norm_simd::Affine own =
        affine(hidden, saved[3], saved[1],
               static_cast<Activation>(context->saved_data["activation"].toInt()));
    const at::Tensor d_hidden = product->input_gradient(dy, saved[2]);
    const bool trains = context->needs_input_grad(2) || context->needs_input_grad(3);
    const at::Tensor activated = trains ? at::empty_like(hidden) : at::Tensor();
    const fused_norm_simd::Written written{d_hidden.data_ptr(),
                                           trains ? activated.data_ptr() : nullptr};
    const Chunks chunks(hidden, 1);
    const std::vector<double> means =
        chunks.means([&](const auto& rows, auto /*offset*/, float* sums) {
          // The second sum is not used, so any mean will do.
          fused_norm_simd::add_gradient_sums(rows, own, {written.gradient, nullptr, own.shift},
                                             written, sums);
        })[0];
    variable_list gradients{d_hidden, at::tensor(means).mul_(chunks.rows()), {}, {}, {}};
    if (trains) std::tie(gradients[2], gradients[3]) = product->parameter_gradients(dy, activated);
    return gradients;
  }
};

}  // namespace

bool runs_as_convolution(const at::Tensor& input, const at::Tensor& weight,
                         const Compute& compute) {
  constexpr std::int64_t kLeastRows = 32;
  return compute.tuned && has_direct_conv2d(compute) && weight.numel() > 0 &&
         input.numel() >= kLeastRows * input.size(-1);
}

at::Tensor as_line_of_pixels(const at::Tensor& tokens) {
  return tokens.contiguous().view({1, 1, -1, tokens.size(-1)}).permute({0, 3, 1, 2});
}

at::Tensor as_tokens_like(const at::Tensor& line, const at::Tensor& like) {
  std::vector<std::int64_t> shape = like.sizes().vec();
  shape.back() = line.size(1);
  return line.permute({0, 2, 3, 1}).view(shape);
}

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const Compute& compute) {
  if (!runs_as_convolution(input, weight, compute)) return at::linear(input, weight, bias);
  return as_tokens_like(
      conv2d_direct(as_line_of_pixels(input), as_kernels(weight), {}, compute.dtype, {bias}),
      input);
}

at::Tensor activated_linear_fused(const ActivatedLinear& arguments) {
  const auto& [hidden, hidden_bias, activation, weight, bias] = arguments;
  return as_tokens_like(
      FusedActivatedLinear::apply(as_line_of_pixels(hidden), hidden_bias,
                                  as_kernels(weight.contiguous()), bias, activation),
      hidden);
}

}  // namespace keel
