#include <array>
#include <mutex>
#include <string_view>

#include <ATen/ATen.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/onednn.h"

namespace keel {
namespace {

using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kDirect = dnnl::algorithm::convolution_direct;
constexpr std::int64_t kWide = 16;

// The primitives for one shape. The backward primitives are made on first use.
class DirectPlan final : public ConvPlan {
 public:
  explicit DirectPlan(const ConvRecipe& recipe)
      : strides_(needed_strides(recipe)),
        gaps_(strides_.size(), recipe.dilation - 1),
        padding_(recipe.padding),
        order_(recipe.weight.size() == 5 ? Tag::ndhwc : Tag::nhwc),
        input_(recipe.input, onednn::type_of(recipe.dtype), order_),
        output_(output_sizes(recipe), input_.get_data_type(), order_),
        ungrouped_(recipe.weight, dnnl::memory::data_type::f32, order_),
        weights_(recipe.groups == 1 ? ungrouped_ : grouped_weights(recipe)),
        bias_(recipe.bias ? Layout({recipe.weight[0]}, dnnl::memory::data_type::f32, Tag::x)
                          : Layout()),
        description_(onednn::engine(), dnnl::prop_kind::forward_training, kDirect, input_,
                     any_weights(input_), bias_, output_, strides_, gaps_, padding_, padding_,
                     attributes(recipe)),
        forward_(description_),
        forward_weights_(weights_, description_.weights_desc()) {}

  at::Tensor forward(const at::Tensor& x, const at::Tensor& weight,
                     const at::Tensor& bias) override {
    at::Tensor y = at::empty(output_.get_dims(), x.options(), channels_last_for(x.dim()));
    forward_.run({{DNNL_ARG_SRC, x},
                  {DNNL_ARG_WEIGHTS, forward_weights_.convert(weight)},
                  {DNNL_ARG_BIAS, bias},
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
    std::call_once(weights_once_, [&] {
      if (order_ == Tag::ndhwc) choose_margins();
      const auto description = describe_parameter_gradients();
      // With AVX2, oneDNN's kernel for clips reaches a fifth of the rate of a matrix product.
      by_products_ = order_ == Tag::ndhwc && input_.get_dims()[1] >= kWide &&
                     std::string_view(description.impl_info_str()) == "jit:avx2";
      if (by_products_) return;
      backward_weights_ = onednn::Kernel(description);
      plain_gradient_ = {backward_weights_.layout_of(DNNL_ARG_DIFF_WEIGHTS), weights_};
    });
    if (by_products_) return {weight_gradient_by_frames(dy, x), {}};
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
  static dnnl::primitive_attr attributes(const ConvRecipe& recipe) {
    dnnl::post_ops after;
    if (recipe.relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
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

  // How far the kernel can move along a side.
  static std::int64_t travel(const ConvRecipe& recipe, std::int64_t axis) {
    const std::int64_t reach = recipe.dilation * (recipe.weight[2 + axis] - 1) + 1;
    return recipe.input[2 + axis] + 2 * recipe.padding[axis] - reach;
  }

  static Dims output_sizes(const ConvRecipe& recipe) {
    Dims sizes{recipe.input[0], recipe.weight[0]};
    for (std::int64_t axis = 0; axis < std::ssize(recipe.strides); ++axis) {
      sizes.push_back(travel(recipe, axis) / recipe.strides[axis] + 1);
    }
    return sizes;
  }

  // Where the kernel cannot move, a stride means nothing, and spoils oneDNN's weight gradient.
  static Dims needed_strides(const ConvRecipe& recipe) {
    Dims strides = recipe.strides;
    for (std::int64_t axis = 0; axis < std::ssize(strides); ++axis) {
      if (travel(recipe, axis) == 0) strides[axis] = 1;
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

  // Lays out one frame's patches at a time, and multiplies them for each tap in time that sees it.
  at::Tensor weight_gradient_by_frames(const at::Tensor& dy, const at::Tensor& x) const {
    const Dims sizes = weights_.get_dims();
    const at::Tensor sums =
        at::zeros({sizes[2], sizes[0], sizes[3], sizes[4], sizes[1]}, at::kFloat);
    const Dims margins{0, 0, padding_[2], padding_[2], padding_[1], padding_[1]};
    for (std::int64_t i = 0; i < x.size(0) * x.size(2); ++i) {
      const auto [clip, frame] = std::div(i, x.size(2));
      const at::Tensor patches = at::constant_pad_nd(x[clip].movedim(0, 3)[frame], margins)
                                     .unfold(0, sizes[3], strides_[1])
                                     .unfold(1, sizes[4], strides_[2])
                                     .movedim(2, 4)
                                     .reshape({dy.size(3) * dy.size(4), -1});
      for (std::int64_t tap = 0; tap < sizes[2]; ++tap) {
        const auto [output, rest] = std::div(frame + padding_[0] - tap, strides_[0]);
        if (rest != 0 || output < 0 || output >= dy.size(2)) continue;
        sums[tap].flatten(1).addmm_(dy[clip].select(1, output).flatten(1), patches);
      }
    }
    return with_channels_last(sums.permute({1, 4, 0, 2, 3}));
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
  bool by_products_ = false;
  onednn::Kernel backward_weights_;
  onednn::Reorder plain_gradient_;
};

}  // namespace

c10::intrusive_ptr<ConvPlan> plan_direct(const ConvRecipe& recipe) {
  return c10::make_intrusive<DirectPlan>(recipe);
}

}  // namespace keel
