#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include "models/ops/activation.h"

namespace keel {

/// All that decides how a convolution is computed.
struct ConvRecipe {
  std::vector<std::int64_t> input;
  std::vector<std::int64_t> weight;
  c10::ScalarType dtype;
  std::vector<std::int64_t> strides;
  std::vector<std::int64_t> padding;
  std::int64_t dilation = 1;
  bool bias = false;
  /// One that `has_simd_form`. Only ReLU's gradient can be found from the output alone, so training
  /// uses no other.
  Activation activation = Activation::none;
  std::int64_t groups = 1;
  /// Whether a map is added before the activation. Training never adds one.
  bool residual = false;

  /// How far the kernel can move along a side.
  std::int64_t travel(std::size_t axis) const {
    return input[2 + axis] + 2 * padding[axis] - (dilation * (weight[2 + axis] - 1) + 1);
  }
  std::vector<std::int64_t> output() const {
    std::vector<std::int64_t> sizes{input[0], weight[0]};
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
      sizes.push_back(travel(axis) / strides[axis] + 1);
    return sizes;
  }

  auto operator<=>(const ConvRecipe&) const = default;
};

/// The three passes of one convolution on the CPU, ready to run from any thread. All tensors are
/// channels-last. Parameters and their gradients are float32, and the rest has the recipe's type.
class ConvPlan : public torch::CustomClassHolder {
 public:
  /// The weight in the form that `forward` takes.
  virtual at::Tensor pack(const at::Tensor& weight) = 0;
  /// Plans with the same answer pack a weight alike.
  virtual std::vector<std::int64_t> packing() const = 0;
  /// The bias and the residual are undefined unless the recipe has them.
  virtual at::Tensor forward(const at::Tensor& x, const at::Tensor& packed, const at::Tensor& bias,
                             const at::Tensor& residual) = 0;
  /// In both backward passes, `dy` is the gradient from before the ReLU.
  virtual at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& weight) = 0;
  /// The gradients of the weight and, if there is one, of the bias.
  virtual std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy,
                                                                const at::Tensor& x) = 0;
};

/// The fastest of the plans below, which is kept for the next call.
c10::intrusive_ptr<ConvPlan> plan_for(const ConvRecipe& recipe);

/// oneDNN's own convolution, for any recipe. With one group, the parameters' gradients are
/// `dense_parameter_gradients`, unless AMX computes them.
c10::intrusive_ptr<ConvPlan> plan_direct(const ConvRecipe& recipe);

/// Keel's own kernel for that pass, in which oneDNN's often reach half the rate of a matrix
/// product.
std::pair<at::Tensor, at::Tensor> dense_parameter_gradients(const ConvRecipe& recipe,
                                                            const at::Tensor& dy,
                                                            const at::Tensor& x);

/// For a 2D convolution of each channel on its own. It replaces the passes of `direct` that are
/// slow.
c10::intrusive_ptr<ConvPlan> plan_depthwise(const ConvRecipe& recipe,
                                            c10::intrusive_ptr<ConvPlan> direct);

/// Winograd's algorithm, for a 3x3 kernel that keeps the size of its map, on multiples of 16
/// channels. It needs 4/9 of the multiplications in bf16, and a quarter in float32.
c10::intrusive_ptr<ConvPlan> plan_winograd(const ConvRecipe& recipe);

/// Whether `plan_winograd` takes the recipe and is faster than `plan_direct`. The answer depends on
/// the recipe and the kind of processor, and on no timing, so a resumed run chooses as it did
/// before.
bool winograd_pays(const ConvRecipe& recipe);

inline at::MemoryFormat channels_last_for(std::int64_t dimensions) {
  return dimensions == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::ChannelsLast;
}

inline at::Tensor with_channels_last(const at::Tensor& tensor) {
  return tensor.contiguous(channels_last_for(tensor.dim()));
}

}  // namespace keel
