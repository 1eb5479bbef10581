#include <map>
#include <mutex>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/convolution.h"
#include "models/ops/conv/onednn.h"
#include "runtime/core/trace.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using Dims = std::vector<std::int64_t>;

constexpr std::size_t kMaxPlans = 2048;  // Inputs of many sizes must not grow the cache for ever.

c10::intrusive_ptr<ConvPlan> choose_plan(const ConvRecipe& recipe) {
  if (recipe.groups == 1)
    return winograd_pays(recipe) ? plan_winograd(recipe) : plan_direct(recipe);
  const bool is_depthwise = recipe.groups == recipe.input[1] && recipe.groups == recipe.weight[0];
  return is_depthwise ? plan_depthwise(recipe, plan_direct(recipe)) : plan_direct(recipe);
}

// The plan, which `context` keeps for backward.
ConvPlan& keep_plan(const ConvRecipe& recipe, AutogradContext* context) {
  const c10::intrusive_ptr<ConvPlan> plan = plan_for(recipe);
  context->saved_data["plan"] = c10::IValue::make_capsule(plan);
  return *plan;
}

ConvPlan& kept_plan(AutogradContext* context) {
  return static_cast<ConvPlan&>(*context->saved_data["plan"].toCapsule());
}

struct DirectConvolution : torch::autograd::Function<DirectConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias, const ConvRecipe& recipe) {
    const TraceSpan span("convolution");
    ConvPlan& plan = keep_plan(recipe, context);
    at::Tensor y = plan.forward(x, plan.pack(weight), bias.value_or(at::Tensor()), {});
    context->save_for_backward(
        {x, weight, recipe.activation == Activation::relu ? y : at::Tensor()});
    context->saved_data["bias"] = recipe.bias;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const bool has_bias = context->saved_data["bias"].toBool();
    ConvPlan& plan = kept_plan(context);
    const at::Tensor dy = with_channels_last(
        saved[2].defined() ? at::threshold_backward(outputs[0], saved[2], 0) : outputs[0]);
    variable_list gradients(4);
    // The input's gradient comes last, so that the layer before finds it in the cache.
    if (context->needs_input_grad(1) || (has_bias && context->needs_input_grad(2))) {
      const TraceSpan span("convolution: weight gradient");
      std::tie(gradients[1], gradients[2]) = plan.parameter_gradients(dy, saved[0]);
    }
    if (context->needs_input_grad(0)) {
      const TraceSpan span("convolution: input gradient");
      gradients[0] = plan.input_gradient(dy, saved[1]);
    }
    return gradients;
  }
};

// A transposed convolution: a convolution's forward and input-gradient passes, swapped.
struct DirectTransposed : torch::autograd::Function<DirectTransposed> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const ConvRecipe& recipe) {
    context->save_for_backward({x, weight});
    return keep_plan(recipe, context).input_gradient(x, weight);
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor dy = with_channels_last(outputs[0]);
    ConvPlan& plan = kept_plan(context);
    variable_list gradients(3);
    if (context->needs_input_grad(1)) gradients[1] = plan.parameter_gradients(saved[0], dy).first;
    if (context->needs_input_grad(0)) gradients[0] = plan.forward(dy, plan.pack(saved[1]), {}, {});
    return gradients;
  }
};

ConvRecipe image_recipe(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry, c10::ScalarType dtype,
                        const ConvEpilogue& epilogue) {
  TORCH_CHECK(input.dim() == 4 && input.size(1) == weight.size(1) * geometry.groups &&
                  weight.dtype() == at::kFloat,
              "a convolution with weights ", weight.sizes(), " got an input of ", input.sizes());
  return {input.sizes().vec(),     weight.sizes().vec(),    dtype,
          geometry.stride.list(),  geometry.padding.list(), geometry.dilation,
          epilogue.bias.defined(), epilogue.activation,     geometry.groups};
}

ConvRecipe clip_recipe(Dims input, const at::Tensor& weight, at::IntArrayRef stride,
                       c10::ScalarType dtype) {
  TORCH_CHECK(input.size() == 5 && input[1] == weight.size(1) && weight.dtype() == at::kFloat,
              "a convolution with weights ", weight.sizes(), " got an input of ", input);
  return {std::move(input),
          weight.sizes().vec(),
          dtype,
          stride.vec(),
          {weight.size(2) / 2, weight.size(3) / 2, weight.size(4) / 2}};
}

}  // namespace

c10::intrusive_ptr<ConvPlan> plan_for(const ConvRecipe& recipe) {
  static std::mutex mutex;
  static std::map<std::pair<ConvRecipe, int>, c10::intrusive_ptr<ConvPlan>> plans;
  const std::scoped_lock lock(mutex);
  if (plans.size() >= kMaxPlans) plans.clear();
  c10::intrusive_ptr<ConvPlan>& plan = plans[{recipe, at::get_num_threads()}];
  if (!plan) plan = choose_plan(recipe);
  return plan;
}

bool has_direct_conv2d(const Compute& compute) {
  return compute.device.is_cpu() &&
         (compute.dtype == at::kFloat || (compute.dtype == at::kBFloat16 && onednn::has_bf16()));
}

at::Tensor conv2d_direct(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, c10::ScalarType dtype,
                         const ConvEpilogue& epilogue) {
  const bool relu = epilogue.activation == Activation::relu;
  const ConvRecipe recipe = image_recipe(
      input, weight, geometry, dtype, {epilogue.bias, relu ? Activation::relu : Activation::none});
  if (const auto pixels = subsample_if_narrow(input, weight, geometry)) {
    return conv2d_direct(*pixels, weight, {.groups = geometry.groups}, dtype, epilogue);
  }
  const auto bias = recipe.bias ? std::optional(epilogue.bias) : std::nullopt;
  const at::Tensor output = DirectConvolution::apply(with_channels_last(input.to(dtype)),
                                                     with_channels_last(weight), bias, recipe);
  return relu ? output : activate(output, epilogue.activation);
}

at::Tensor FixedConvolution::forward(const at::Tensor& input, const ConvGeometry& geometry,
                                     c10::ScalarType dtype, const at::Tensor& residual,
                                     Activation activation) {
  const TraceSpan span("convolution");
  const bool fuses = has_simd_form(activation);
  ConvRecipe recipe =
      image_recipe(input, weight_, geometry, dtype, {bias_, fuses ? activation : Activation::none});
  recipe.residual = residual.defined();
  const c10::intrusive_ptr<ConvPlan> plan = plan_for(recipe);
  at::Tensor& packed = packed_[plan->packing()];
  if (!packed.defined()) {
    packed = plan->pack(
        with_channels_last(scale_.defined() ? weight_ * scale_.view({-1, 1, 1, 1}) : weight_));
  }
  const at::Tensor output =
      plan->forward(with_channels_last(input.to(dtype)), packed, bias_,
                    recipe.residual ? with_channels_last(residual.to(dtype)) : residual);
  return fuses ? output : activate(output, activation);
}

at::Tensor conv3d_direct(const at::Tensor& input, const at::Tensor& weight, at::IntArrayRef stride,
                         c10::ScalarType dtype) {
  return DirectConvolution::apply(with_channels_last(input.to(dtype)), with_channels_last(weight),
                                  std::optional<at::Tensor>(),
                                  clip_recipe(input.sizes().vec(), weight, stride, dtype));
}

at::Tensor conv3d_transposed_direct(const at::Tensor& input, const at::Tensor& weight,
                                    at::IntArrayRef stride, at::IntArrayRef size,
                                    c10::ScalarType dtype) {
  TORCH_CHECK(input.size(1) == weight.size(0), "weights of ", weight.sizes(), " cannot enlarge ",
              input.sizes());
  const ConvRecipe recipe = clip_recipe({input.size(0), weight.size(1), size[0], size[1], size[2]},
                                        weight, stride, dtype);
  return DirectTransposed::apply(with_channels_last(input.to(dtype)), with_channels_last(weight),
                                 recipe);
}

}  // namespace keel
