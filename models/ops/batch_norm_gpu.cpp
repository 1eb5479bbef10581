#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/batch_norm.h"
#include "models/ops/kernels/batch_norm.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Channels-last, and aligned as the kernels' loads need.
at::Tensor packed(const at::Tensor& map) {
  constexpr auto kLayout = at::MemoryFormat::ChannelsLast;
  return map.storage_offset() % kernels::kChannelsAtOnce == 0 ? map.contiguous(kLayout)
                                                              : map.clone(kLayout);
}

template <class T = void>
T* address_of(const at::Tensor& tensor) {
  return tensor.defined() ? static_cast<T*>(tensor.data_ptr()) : nullptr;
}

at::Tensor scratch_for(const BatchNormArguments& arguments) {
  return arguments.weight.new_empty({kernels::kMostPartialSums, arguments.weight.numel(), 2});
}

kernels::BatchNorm describe(const BatchNormArguments& arguments, const at::Tensor& scratch = {}) {
  const at::Tensor& x = arguments.input;
  return {x.device(),
          x.scalar_type(),
          x.numel() / x.size(1),
          x.size(1),
          x.const_data_ptr(),
          address_of<float>(arguments.weight),
          address_of<float>(arguments.bias),
          address_of<float>(arguments.mean),
          address_of<float>(arguments.variance),
          static_cast<float>(arguments.eps),
          arguments.relu,
          address_of<float>(scratch)};
}

struct GpuBatchNorm : torch::autograd::Function<GpuBatchNorm> {
  // The tensors are in `arguments` too, and are repeated to receive gradients.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias, const std::optional<at::Tensor>& residual,
                            const BatchNormArguments& arguments, bool from_batch) {
    at::Tensor y = at::empty_like(x, at::MemoryFormat::ChannelsLast);
    kernels::normalize(describe(arguments), residual ? residual->data_ptr() : nullptr,
                       y.data_ptr());
    context->save_for_backward({x, weight, bias, arguments.mean, arguments.variance,
                                residual && arguments.relu ? y : at::Tensor()});
    context->saved_data["eps"] = arguments.eps;
    context->saved_data["relu"] = arguments.relu;
    context->saved_data["from_batch"] = from_batch;
    context->saved_data["residual"] = residual.has_value();
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const BatchNormArguments arguments{saved[0], saved[1], saved[2], data["eps"].toDouble(),
                                       saved[3], saved[4], {},       data["relu"].toBool()};
    const at::Tensor& y = saved[5];
    const at::Tensor dy = packed(outputs[0]);
    const auto map_if = [&](bool wanted) {
      return wanted ? at::empty_like(dy, at::MemoryFormat::ChannelsLast) : at::Tensor();
    };
    const at::Tensor dx = map_if(context->needs_input_grad(0));
    at::Tensor dresidual = map_if(y.defined());
    const at::Tensor dparameters = arguments.weight.new_empty({2, dy.size(1)});
    kernels::batch_norm_backward(
        describe(arguments, scratch_for(arguments)),
        {dy.const_data_ptr(), data["from_batch"].toBool(), address_of(y), address_of(dresidual),
         address_of(dx), dparameters.data_ptr<float>()});
    if (data["residual"].toBool() && !y.defined()) dresidual = dy;
    return {dx, dparameters[0], dparameters[1], dresidual, {}, {}};
  }
};

}  // namespace

BatchNormResult batch_norm_fused_on_gpu(const BatchNormArguments& arguments) {
  BatchNormArguments own = arguments;
  own.input = packed(own.input);
  std::optional<at::Tensor> residual;
  if (own.residual.defined()) residual = packed(own.residual);

  BatchNormResult result;
  const bool from_batch = !own.mean.defined();
  if (from_batch) {
    const at::Tensor moments = own.weight.new_empty({3, own.weight.numel()});
    kernels::batch_moments(describe(own, scratch_for(own)), moments.data_ptr<float>());
    own.mean = result.mean = moments[0];
    own.variance = moments[1];
    result.variance = moments[2];
  }
  result.output = GpuBatchNorm::apply(own.input, own.weight, own.bias, residual, own, from_batch);
  return result;
}

}  // namespace keel
