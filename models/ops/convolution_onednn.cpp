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

constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;
constexpr auto kDirect = dnnl::algorithm::convolution_direct;
constexpr std::size_t kMaxPlans = 2048;  // Inputs of many sizes must not grow the cache for ever.

// All that decides a plan, besides the shapes.
struct Recipe {
  ConvGeometry geometry;
  bool bias;
  bool relu;
};

// The primitives for one shape. Those for backward are made on first use.
class Plan {
 public:
  Plan(const at::Tensor& x, const at::Tensor& weight, const Recipe& recipe)
      : strides_(2, recipe.geometry.stride),
        gaps_(2, recipe.geometry.dilation - 1),
        padding_(2, recipe.geometry.padding),
        input_(x.sizes().vec(), onednn::type_of(x.scalar_type()), Tag::nhwc),
        output_(output_sizes(x, weight, recipe.geometry), input_.get_data_type(), Tag::nhwc),
        weights_(weight.sizes().vec(), dnnl::memory::data_type::f32, Tag::ohwi),
        bias_(recipe.bias ? Layout({weight.size(0)}, dnnl::memory::data_type::f32, Tag::x)
                          : Layout()),
        description_(onednn::engine(), dnnl::prop_kind::forward_training, kDirect, input_,
                     any_weights(input_), bias_, output_, strides_, gaps_, padding_, padding_,
                     attributes(recipe)),
        forward_(description_),
        forward_weights_(weights_, description_.weights_desc()) {}

  at::Tensor forward(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) const {
    at::Tensor y = at::empty(output_.get_dims(), x.options(), kChannelsLast);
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
    at::Tensor dx = at::empty(input_.get_dims(), dy.options(), kChannelsLast);
    backward_data_.run({{DNNL_ARG_DIFF_DST, dy},
                        {DNNL_ARG_WEIGHTS, backward_data_weights_.convert(weight)},
                        {DNNL_ARG_DIFF_SRC, dx}});
    return dx;
  }

  // The gradients of the weight and, if there is one, the bias.
  std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy, const at::Tensor& x) {
    std::call_once(weights_once_, [&] {
      backward_weights_ = onednn::Kernel(dnnl::convolution_backward_weights::primitive_desc(
          onednn::engine(), kDirect, input_, any_weights(weights_), bias_, output_, strides_, gaps_,
          padding_, padding_, description_, onednn::attributes()));
      plain_gradient_ = {backward_weights_.layout_of(DNNL_ARG_DIFF_WEIGHTS), weights_};
    });
    const at::Tensor blocked = onednn::allocate(backward_weights_.layout_of(DNNL_ARG_DIFF_WEIGHTS));
    const at::Tensor dbias =
        bias_.is_zero() ? at::Tensor() : at::empty(bias_.get_dims(), at::kFloat);
    backward_weights_.run({{DNNL_ARG_SRC, x},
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

  static Dims output_sizes(const at::Tensor& x, const at::Tensor& weight, const ConvGeometry& g) {
    Dims sizes{x.size(0), weight.size(0)};
    for (const int axis : {2, 3}) {
      const std::int64_t reach = g.dilation * (weight.size(axis) - 1) + 1;
      sizes.push_back((x.size(axis) + 2 * g.padding - reach) / g.stride + 1);
    }
    return sizes;
  }

  // The weights in the type of `other`, in whichever layout the primitive likes best.
  Layout any_weights(const Layout& other) const {
    return {weights_.get_dims(), other.get_data_type(), Tag::any};
  }

  Dims strides_;
  Dims gaps_;
  Dims padding_;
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
  onednn::Kernel backward_weights_;
  onednn::Reorder plain_gradient_;
};

std::shared_ptr<Plan> plan_for(const at::Tensor& x, const at::Tensor& weight,
                               const Recipe& recipe) {
  using Key = std::array<std::int64_t, 14>;
  static std::mutex mutex;
  static std::map<Key, std::shared_ptr<Plan>> plans;
  const ConvGeometry& geometry = recipe.geometry;
  const Key key{x.size(0),       x.size(1),        x.size(2),         x.size(3),
                weight.size(0),  weight.size(2),   weight.size(3),    x.element_size(),
                geometry.stride, geometry.padding, geometry.dilation, at::get_num_threads(),
                recipe.bias,     recipe.relu};
  const std::scoped_lock lock(mutex);
  if (plans.size() >= kMaxPlans) plans.clear();
  std::shared_ptr<Plan>& plan = plans[key];
  if (!plan) plan = std::make_shared<Plan>(x, weight, recipe);
  return plan;
}

struct DirectConvolution : torch::autograd::Function<DirectConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias, const Recipe& recipe) {
    at::Tensor y = plan_for(x, weight, recipe)->forward(x, weight, bias.value_or(at::Tensor()));
    context->save_for_backward({x, weight, recipe.relu ? y : at::Tensor()});
    const auto [stride, padding, dilation] = recipe.geometry;
    context->saved_data["geometry"] = std::vector{stride, padding, dilation};
    context->saved_data["bias"] = recipe.bias;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const auto geometry = context->saved_data["geometry"].toIntVector();
    const Recipe recipe{{geometry[0], geometry[1], geometry[2]},
                        context->saved_data["bias"].toBool(),
                        saved[2].defined()};
    const auto plan = plan_for(saved[0], saved[1], recipe);
    const at::Tensor dy =
        (recipe.relu ? at::threshold_backward(outputs[0], saved[2], 0) : outputs[0])
            .contiguous(kChannelsLast);
    variable_list gradients(4);
    // The input's comes last, so that the layer before finds it in the cache.
    if (context->needs_input_grad(1) || (recipe.bias && context->needs_input_grad(2))) {
      std::tie(gradients[1], gradients[2]) = plan->parameter_gradients(dy, saved[0]);
    }
    if (context->needs_input_grad(0)) gradients[0] = plan->input_gradient(dy, saved[1]);
    return gradients;
  }
};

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
  return DirectConvolution::apply(input.to(dtype).contiguous(kChannelsLast),
                                  weight.contiguous(kChannelsLast), bias,
                                  Recipe{geometry, bias.has_value(), epilogue.relu});
}

}  // namespace keel
