#include "models/ops/activated_linear.h"

#include <torch/csrc/autograd/custom_function.h>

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
    return at::addmm(bias, activated, weight.t());
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& hidden = saved[0];
    const at::Tensor& dy = outputs[0];
    const fused_norm_simd::Affine own =
        affine(hidden, saved[3], saved[1],
               static_cast<Activation>(context->saved_data["activation"].toInt()));
    const at::Tensor d_hidden = dy.mm(saved[2]);
    const bool trains = context->needs_input_grad(2);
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
    return {d_hidden,
            at::tensor(means).mul_(chunks.rows()),
            trains ? dy.t().mm(activated) : at::Tensor(),
            context->needs_input_grad(3) ? dy.sum(0) : at::Tensor(),
            {}};
  }
};

}  // namespace

bool can_fuse_activated_linear(Activation activation, const Compute& compute) {
  return compute.tuned && compute.device.is_cpu() && has_simd_form(activation) &&
         (compute.dtype == at::kFloat || compute.dtype == at::kBFloat16);
}

at::Tensor activated_linear_fused(const ActivatedLinear& arguments) {
  const auto& [hidden, hidden_bias, activation, weight, bias] = arguments;
  return FusedActivatedLinear::apply(hidden.contiguous(), hidden_bias, weight.to(hidden.dtype()),
                                     bias.to(hidden.dtype()), activation);
}

}  // namespace keel
