#include <mutex>
#include <set>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/norm/batch_norm_kernel.h"
#include "models/ops/norm/batch_norm_operators.h"

namespace keel {
namespace {

namespace operators = batch_norm_operators;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The map in channels-last memory, aligned as the kernels' loads need.
at::Tensor packed(const at::Tensor& map) {
  constexpr auto kLayout = at::MemoryFormat::ChannelsLast;
  if (!map.defined()) return map;
  return map.storage_offset() % kernels::kChannelsAtOnce == 0 ? map.contiguous(kLayout)
                                                              : map.clone(kLayout);
}

struct DeviceBatchNorm : torch::autograd::Function<DeviceBatchNorm> {
  // The tensors are in `arguments` too, and are repeated to receive gradients.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias, const std::optional<at::Tensor>& residual,
                            const BatchNormArguments& arguments, bool from_batch) {
    at::Tensor y = operators::normalize(arguments);
    context->save_for_backward({x, weight, bias, arguments.mean, arguments.variance,
                                residual && arguments.has_relu() ? y : at::Tensor()});
    context->saved_data["eps"] = arguments.eps;
    context->saved_data["activation"] = static_cast<std::int64_t>(arguments.activation);
    context->saved_data["from_batch"] = from_batch;
    context->saved_data["residual"] = residual.has_value();
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const BatchNormArguments arguments{
        saved[0], saved[1], saved[2], data["eps"].toDouble(),
        saved[3], saved[4], {},       static_cast<Activation>(data["activation"].toInt())};
    const at::Tensor& y = saved[5];
    const at::Tensor dy = packed(outputs[0]);
    const bool wants_input = context->needs_input_grad(0);
    const auto [dx, gated, dparameters] =
        operators::gradients(arguments, dy, y, data["from_batch"].toBool(), wants_input);
    at::Tensor dresidual;
    if (data["residual"].toBool()) dresidual = y.defined() ? gated : dy;
    return {wants_input ? dx : at::Tensor(), dparameters[0], dparameters[1], dresidual, {}, {}};
  }
};

// Runs every form of every kernel, on maps small enough for the CPU to check quickly. The maps span
// several thread blocks each way, and leave the last blocks partly empty.
void try_batch_norm_kernels(const at::TensorOptions& options) {
  constexpr std::int64_t kChannels = 33 * kernels::kChannelsAtOnce;
  const at::NoGradGuard no_grad;
  const auto wave = [&](at::IntArrayRef shape, double pitch, c10::ScalarType dtype) {
    const at::Tensor values =
        at::arange(c10::multiply_integers(shape), at::kDouble).mul(pitch).sin();
    return values.view(shape).to(options.dtype(dtype));
  };
  const auto map = [&](double pitch) {
    return packed(wave({3, kChannels, 7, 5}, pitch, options.dtype().toScalarType()));
  };
  const at::Tensor x = map(0.9) + 1;
  const at::Tensor dy = map(1.7);
  const at::Tensor moments = operators::moments(x);
  BatchNormArguments arguments{x,
                               wave({kChannels}, 1.1, at::kFloat),
                               wave({kChannels}, 2.3, at::kFloat) / 4,
                               1e-5,
                               moments[0],
                               moments[1]};
  for (const at::Tensor& residual : {at::Tensor(), map(2.9)}) {
    for (const bool relu : {false, true}) {
      arguments.residual = residual;
      arguments.activation = relu ? Activation::relu : Activation::none;
      const at::Tensor y = operators::normalize(arguments);
      for (const auto& [from_batch, wants_input] :
           {std::pair{true, true}, {true, false}, {false, true}, {false, false}}) {
        operators::gradients(arguments, dy, residual.defined() && relu ? y : at::Tensor(),
                             from_batch, wants_input);
      }
    }
  }
}

}  // namespace

bool can_fuse_on_device(const at::Tensor& input) {
  if (input.size(1) % kernels::kChannelsAtOnce != 0) return false;
  static std::mutex mutex;
  static std::set<c10::ScalarType> tried;
  const std::scoped_lock lock(mutex);
  if (tried.insert(input.scalar_type()).second) try_batch_norm_kernels(input.options());
  return !operators::have_failed_a_trial();
}

BatchNormResult batch_norm_fused_on_device(const BatchNormArguments& arguments) {
  BatchNormArguments own = arguments;
  own.input = packed(own.input);
  own.residual = packed(own.residual);
  BatchNormResult result;
  const bool from_batch = !own.mean.defined();
  if (from_batch) {
    const at::Tensor moments = operators::moments(own.input.detach());
    own.mean = result.mean = moments[0];
    own.variance = moments[1];
    result.variance = moments[2];
  }
  const auto residual = own.residual.defined() ? std::optional(own.residual) : std::nullopt;
  result.output =
      DeviceBatchNorm::apply(own.input, own.weight, own.bias, residual, own, from_batch);
  if (!own.has_relu()) result.output = activate(result.output, own.activation);
  return result;
}

}  // namespace keel
