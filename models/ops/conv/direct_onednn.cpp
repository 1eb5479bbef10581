#include <array>
#include <mutex>

#include <ATen/ATen.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/onednn.h"
#include "models/ops/conv/weight_gradient_simd.h"

namespace keel {
namespace {

using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

// The primitives for one shape. The backward primitives are made on first use.
class DirectPlan final : public ConvPlan {
 public:
  explicit DirectPlan(const ConvRecipe& recipe)
      : recipe_(recipe),
        strides_(needed_strides(recipe)),
        gaps_(strides_.size(), recipe.dilation - 1),
        padding_(recipe.padding),
        order_(recipe.weight.size() == 5 ? Tag::ndhwc : Tag::nhwc),
        input_(recipe.input, onednn::type_of(recipe.dtype), order_),
        output_(recipe.output(), input_.get_data_type(), order_),
        ungrouped_(recipe.weight, dnnl::memory::data_type::f32, order_),
        weights_(recipe.groups == 1 ? ungrouped_ : grouped_weights(recipe)),
        bias_(recipe.bias ? Layout({recipe.weight[0]}, dnnl::memory::data_type::f32, Tag::x)
                          : Layout()),
        description_(onednn::engine(), dnnl::prop_kind::forward_training, kDirect, input_,
                     any_weights(input_), bias_, output_, strides_, gaps_, padding_, padding_,
                     epilogue()),
        forward_(description_),
        forward_weights_(weights_, description_.weights_desc()) {}

  at::Tensor pack(const at::Tensor& weight) override { return forward_weights_.convert(weight); }

  Dims packing() const override {
    const Layout layout = description_.weights_desc();
    Dims all{static_cast<std::int64_t>(recipe_.dtype)};
    for (const Dims& part :
         {layout.get_strides(), layout.get_inner_blks(), layout.get_inner_idxs()})
      all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  at::Tensor forward(const at::Tensor& x, const at::Tensor& packed, const at::Tensor& bias,
                     const at::Tensor& residual) override {
    at::Tensor y = at::empty(output_.get_dims(), x.options(), channels_last_for(x.dim()));
    forward_.run({{DNNL_ARG_SRC, x},
                  {DNNL_ARG_WEIGHTS, packed},
                  {DNNL_ARG_BIAS, bias},
                  {DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, residual},
                  {DNNL_ARG_DST, y}});
    return y;
  }

  at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& weight) override {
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

  std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy,
                                                        const at::Tensor& x) override {
    if (recipe_.groups == 1 && (recipe_.dtype == at::kFloat ||
                                (weight_gradient_simd::has_bf16_products() && !onednn::has_amx())))
      return dense_parameter_gradients(recipe_, dy, x);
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
    return {dweight.as_strided(ungrouped_.get_dims(), ungrouped_.get_strides()), dbias};
  }

 private:
  dnnl::primitive_attr epilogue() const {
    using enum dnnl::algorithm;
    dnnl::post_ops after;
    if (recipe_.residual) after.append_binary(binary_add, output_);
    switch (recipe_.activation) {
      case Activation::relu:
        after.append_eltwise(eltwise_relu, 0, 0);
        break;
      case Activation::relu6:
        after.append_eltwise(eltwise_clip, 0, 6);
        break;
      case Activation::silu:
        after.append_eltwise(eltwise_swish, 1, 0);
        break;
      case Activation::hardswish:
        after.append_eltwise(eltwise_hardswish, 1.0F / 6, 0.5);
        break;
      case Activation::gelu:
        after.append_eltwise(eltwise_gelu_erf, 0, 0);
        break;
      default:
        break;
    }
    dnnl::primitive_attr result = onednn::attributes();
    result.set_post_ops(after);
    return result;
  }

  // The same memory as ATen's channels-last weight, with an axis for the groups.
  static Layout grouped_weights(const ConvRecipe& recipe) {
    Dims sizes = recipe.weight;
    sizes[0] /= recipe.groups;
    sizes.insert(sizes.begin(), recipe.groups);
    return {sizes, dnnl::memory::data_type::f32, Tag::gohwi};
  }

  // Where the kernel cannot move, a stride means nothing, and spoils oneDNN's weight gradient.
  static Dims needed_strides(const ConvRecipe& recipe) {
    Dims strides = recipe.strides;
    for (std::int64_t axis = 0; axis < std::ssize(strides); ++axis) {
      if (recipe.travel(axis) == 0) strides[axis] = 1;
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

  ConvRecipe recipe_;
  Dims strides_;
  Dims gaps_;
  Dims padding_;
  Tag order_;
  Layout input_;
  Layout output_;
  Layout ungrouped_;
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

}  // namespace

c10::intrusive_ptr<ConvPlan> plan_direct(const ConvRecipe& recipe) {
  return c10::make_intrusive<DirectPlan>(recipe);
}

}  // namespace keel
