#include <array>
#include <map>
#include <mutex>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/convolution.h"
#include "models/ops/onednn.h"
#include "runtime/device/cpu.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kDirect = dnnl::algorithm::convolution_direct;
constexpr std::size_t kMaxPlans = 2048;  // Inputs of many sizes must not grow the cache for ever.

at::MemoryFormat channels_last_for(std::size_t dimensions) {
  return dimensions == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::ChannelsLast;
}

at::Tensor with_channels_last(const at::Tensor& tensor) {
  return tensor.contiguous(channels_last_for(tensor.dim()));
}

// All that decides a plan, besides the weight's shape.
struct Recipe {
  Dims input;
  c10::ScalarType dtype;
  Dims strides;
  Dims padding;
  std::int64_t dilation = 1;
  bool bias = false;
  bool relu = false;

  auto operator<=>(const Recipe&) const = default;
};

// The primitives for one shape. Those for backward are made on first use.
class Plan : public torch::CustomClassHolder {
 public:
  Plan(const Recipe& recipe, const at::Tensor& weight)
      : strides_(needed_strides(recipe, weight)),
        gaps_(strides_.size(), recipe.dilation - 1),
        padding_(recipe.padding),
        order_(weight.dim() == 5 ? Tag::ndhwc : Tag::nhwc),
        input_(recipe.input, onednn::type_of(recipe.dtype), order_),
        output_(output_sizes(recipe, weight), input_.get_data_type(), order_),
        weights_(weight.sizes().vec(), dnnl::memory::data_type::f32, order_),
        bias_(recipe.bias ? Layout({weight.size(0)}, dnnl::memory::data_type::f32, Tag::x)
                          : Layout()),
        description_(onednn::engine(), dnnl::prop_kind::forward_training, kDirect, input_,
                     any_weights(input_), bias_, output_, strides_, gaps_, padding_, padding_,
                     attributes(recipe)),
        forward_(description_),
        forward_weights_(weights_, description_.weights_desc()) {}

  at::Tensor forward(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) const {
    at::Tensor y = at::empty(output_.get_dims(), x.options(), channels_last_for(x.dim()));
    forward_.run({{DNNL_ARG_SRC, x},
                  {DNNL_ARG_WEIGHTS, forward_weights_.convert(weight)},
                  {DNNL_ARG_BIAS, bias},
                  {DNNL_ARG_DST, y}});
    return y;
  }

  at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& weight) {
    std::call_once(data_once_, [&] {
      backward_data_ = onednn::Kernel(dnnl::convolution_backward_data::primitive_desc(
          onednn::engine(), kDirect, input_, any_weights(input_), output_, strides_, gaps_,
          padding_, padding_, description_, onednn::attributes()));
      backward_data_weights_ = {weights_, backward_data_.layout_of(DNNL_ARG_WEIGHTS)};
    });
    at::Tensor dx = at::empty(input_.get_dims(), dy.options(), channels_last_for(dy.dim()));
    backward_data_.run({{DNNL_ARG_DIFF_DST, dy},
                        {DNNL_ARG_WEIGHTS, backward_data_weights_.convert(weight)},
                        {DNNL_ARG_DIFF_SRC, dx}});
    return dx;
  }

  // The gradients of the weight and, if there is one, the bias.
  std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy, const at::Tensor& x) {
    std::call_once(weights_once_, [&] {
      if (order_ == Tag::ndhwc) choose_margins();
      backward_weights_ = onednn::Kernel(describe_parameter_gradients());
      plain_gradient_ = {backward_weights_.layout_of(DNNL_ARG_DIFF_WEIGHTS), weights_};
    });
    const at::Tensor blocked = onednn::allocate(backward_weights_.layout_of(DNNL_ARG_DIFF_WEIGHTS));
    const at::Tensor dbias =
        bias_.is_zero() ? at::Tensor() : at::empty(bias_.get_dims(), at::kFloat);
    backward_weights_.run({{DNNL_ARG_SRC, with_margins(x)},
                           {DNNL_ARG_DIFF_DST, dy},
                           {DNNL_ARG_DIFF_WEIGHTS, blocked},
                           {DNNL_ARG_DIFF_BIAS, dbias}});
    const at::Tensor dweight = plain_gradient_.convert(blocked).view(at::kFloat);
    return {dweight.as_strided(weights_.get_dims(), weights_.get_strides()), dbias};
  }

 private:
  static dnnl::primitive_attr attributes(const Recipe& recipe) {
    dnnl::post_ops after;
    if (recipe.relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    dnnl::primitive_attr result = onednn::attributes();
    result.set_post_ops(after);
    return result;
  }

  // How far the kernel can move along a side.
  static std::int64_t travel(const Recipe& recipe, const at::Tensor& weight, std::int64_t axis) {
    const std::int64_t reach = recipe.dilation * (weight.size(2 + axis) - 1) + 1;
    return recipe.input[2 + axis] + 2 * recipe.padding[axis] - reach;
  }

  static Dims output_sizes(const Recipe& recipe, const at::Tensor& weight) {
    Dims sizes{recipe.input[0], weight.size(0)};
    for (std::int64_t axis = 0; axis < std::ssize(recipe.strides); ++axis) {
      sizes.push_back(travel(recipe, weight, axis) / recipe.strides[axis] + 1);
    }
    return sizes;
  }

  // Where the kernel cannot move, a stride means nothing, and spoils oneDNN's weight gradient.
  static Dims needed_strides(const Recipe& recipe, const at::Tensor& weight) {
    Dims strides = recipe.strides;
    for (std::int64_t axis = 0; axis < std::ssize(strides); ++axis) {
      if (travel(recipe, weight, axis) == 0) strides[axis] = 1;
    }
    return strides;
  }

  // The sides of a clip that are padded with real zeros for the weight gradient. With AVX-512,
  // oneDNN 3 gives wrong sums, overruns its buffers or hangs if it pads a side that is no longer
  // than the kernel. Without it, padding in time leaves a fallback that is up to 20 times slower.
  void choose_margins() {
    for (std::size_t axis = 0; axis < margins_.size(); ++axis) {
      if (input_.get_dims()[2 + axis] <= weights_.get_dims()[2 + axis]) {
        margins_[axis] = padding_[axis];
      }
    }
    const std::string method = describe_parameter_gradients().impl_info_str();
    if (method.find("gemm:jit") != std::string::npos) margins_[0] = padding_[0];
  }

  dnnl::convolution_backward_weights::primitive_desc describe_parameter_gradients() const {
    Dims sizes = input_.get_dims();
    Dims padding = padding_;
    for (std::size_t axis = 0; axis < padding.size(); ++axis) {
      sizes[2 + axis] += 2 * margins_[axis];
      padding[axis] -= margins_[axis];
    }
    const Layout input(sizes, input_.get_data_type(), order_);
    return {onednn::engine(),
            kDirect,
            input,
            any_weights(weights_),
            bias_,
            output_,
            strides_,
            gaps_,
            padding,
            padding,
            description_,
            onednn::attributes()};
  }

  at::Tensor with_margins(const at::Tensor& x) const {
    const auto [frames, rows, columns] = margins_;
    if (frames + rows + columns == 0) return x;
    return with_channels_last(
        at::constant_pad_nd(x, {columns, columns, rows, rows, frames, frames}));
  }

  // The weights in the type of `other`, in whichever layout the primitive likes best.
  Layout any_weights(const Layout& other) const {
    return {weights_.get_dims(), other.get_data_type(), Tag::any};
  }

  Dims strides_;
  Dims gaps_;
  Dims padding_;
  Tag order_;
  Layout input_;
  Layout output_;
  Layout weights_;
  Layout bias_;
  dnnl::convolution_forward::primitive_desc description_;
  onednn::Kernel forward_;
  onednn::Reorder forward_weights_;

  std::once_flag data_once_;
  onednn::Kernel backward_data_;
  onednn::Reorder backward_data_weights_;
  std::once_flag weights_once_;
  std::array<std::int64_t, 3> margins_{};
  onednn::Kernel backward_weights_;
  onednn::Reorder plain_gradient_;
};

// The plan, which `context` keeps for backward.
Plan& plan_for(const Recipe& recipe, const at::Tensor& weight, AutogradContext* context) {
  static std::mutex mutex;
  static std::map<std::tuple<Recipe, Dims, int>, c10::intrusive_ptr<Plan>> plans;
  const std::scoped_lock lock(mutex);
  if (plans.size() >= kMaxPlans) plans.clear();
  c10::intrusive_ptr<Plan>& plan = plans[{recipe, weight.sizes().vec(), at::get_num_threads()}];
  if (!plan) plan = c10::make_intrusive<Plan>(recipe, weight);
  context->saved_data["plan"] = c10::IValue::make_capsule(plan);
  return *plan;
}

Plan& kept_plan(AutogradContext* context) {
  return static_cast<Plan&>(*context->saved_data["plan"].toCapsule());
}

struct DirectConvolution : torch::autograd::Function<DirectConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias, const Recipe& recipe) {
    at::Tensor y =
        plan_for(recipe, weight, context).forward(x, weight, bias.value_or(at::Tensor()));
    context->save_for_backward({x, weight, recipe.relu ? y : at::Tensor()});
    context->saved_data["bias"] = recipe.bias;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const bool has_bias = context->saved_data["bias"].toBool();
    Plan& plan = kept_plan(context);
    const at::Tensor dy = with_channels_last(
        saved[2].defined() ? at::threshold_backward(outputs[0], saved[2], 0) : outputs[0]);
    variable_list gradients(4);
    // The input's comes last, so that the layer before finds it in the cache.
    if (context->needs_input_grad(1) || (has_bias && context->needs_input_grad(2))) {
      std::tie(gradients[1], gradients[2]) = plan.parameter_gradients(dy, saved[0]);
    }
    if (context->needs_input_grad(0)) gradients[0] = plan.input_gradient(dy, saved[1]);
    return gradients;
  }
};

// A convolution's two passes, the other way round.
struct DirectTransposed : torch::autograd::Function<DirectTransposed> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const Recipe& recipe) {
    context->save_for_backward({x, weight});
    return plan_for(recipe, weight, context).input_gradient(x, weight);
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor dy = with_channels_last(outputs[0]);
    variable_list gradients(3);
    if (context->needs_input_grad(1)) {
      gradients[1] = kept_plan(context).parameter_gradients(saved[0], dy).first;
    }
    if (context->needs_input_grad(0)) gradients[0] = kept_plan(context).forward(dy, saved[1], {});
    return gradients;
  }
};

Recipe clip_recipe(Dims input, const at::Tensor& weight, at::IntArrayRef stride,
                   c10::ScalarType dtype) {
  TORCH_CHECK(input.size() == 5 && input[1] == weight.size(1) && weight.dtype() == at::kFloat,
              "a convolution with weights ", weight.sizes(), " got an input of ", input);
  return {std::move(input),
          dtype,
          stride.vec(),
          {weight.size(2) / 2, weight.size(3) / 2, weight.size(4) / 2}};
}

}  // namespace

bool has_direct_conv2d(const Compute& compute) {
  return compute.device.is_cpu() &&
         (compute.dtype == at::kFloat || (compute.dtype == at::kBFloat16 && cpu_has_bf16()));
}

at::Tensor conv2d_direct(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, c10::ScalarType dtype,
                         const ConvEpilogue& epilogue) {
  TORCH_CHECK(input.dim() == 4 && input.size(1) == weight.size(1) && weight.dtype() == at::kFloat,
              "a convolution with weights ", weight.sizes(), " got an input of ", input.sizes());
  if (const auto pixels = subsample_if_narrow(input, weight, geometry)) {
    return conv2d_direct(*pixels, weight, {}, dtype, epilogue);
  }
  const auto bias = epilogue.bias.defined() ? std::optional(epilogue.bias) : std::nullopt;
  const Recipe recipe{input.sizes().vec(),
                      dtype,
                      Dims(2, geometry.stride),
                      Dims(2, geometry.padding),
                      geometry.dilation,
                      bias.has_value(),
                      epilogue.relu};
  return DirectConvolution::apply(with_channels_last(input.to(dtype)), with_channels_last(weight),
                                  bias, recipe);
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
  const Recipe recipe = clip_recipe({input.size(0), weight.size(1), size[0], size[1], size[2]},
                                    weight, stride, dtype);
  return DirectTransposed::apply(with_channels_last(input.to(dtype)), with_channels_last(weight),
                                 recipe);
}

}  // namespace keel
