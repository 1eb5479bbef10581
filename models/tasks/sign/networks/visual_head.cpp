#include "models/tasks/sign/networks/visual_head.h"

#include <cmath>

#include <ATen/ATen.h>

#include "models/nn/fill.h"
#include "models/ops/random/dropout.h"

namespace keel::sign {
namespace {

constexpr double kLayerNormEps = 1e-6;

// The Transformer's sines and cosines, as [T, C].
at::Tensor position_codes(std::int64_t steps, std::int64_t channels,
                          const at::TensorOptions& options) {
  const at::Tensor rates =
      (at::arange(0, channels, 2, options) * (-std::log(1e4) / static_cast<double>(channels)))
          .exp();
  const at::Tensor angles = at::arange(steps, options).unsqueeze(1) * rates;
  return at::stack({angles.sin(), angles.cos()}, 2).flatten(1);
}

}  // namespace

// PyTorch's Conv1d on [N, T, C], which keeps the length.
class VisualHead::TimeConv final : public Layer {
 public:
  TimeConv(std::int64_t in, std::int64_t out, std::int64_t size)
      : weight_(register_parameter("weight", at::empty({out, in, size}))),
        bias_(register_parameter("bias", at::empty({out}))) {}

  void reset(RandomKey key) override { fill_like_pytorch(weight_, bias_, key); }

  at::Tensor forward(const at::Tensor& input, const ForwardContext& context) const {
    const std::int64_t size = weight_.size(2);
    const at::Tensor windows =
        at::constant_pad_nd(input, {0, 0, (size - 1) / 2, size / 2}).unfold(1, size, 1);
    return context.output(*this, at::linear(windows.flatten(2), weight_.flatten(1), bias_));
  }

 private:
  at::Tensor weight_;
  at::Tensor bias_;
};

VisualHead::VisualHead(const Options& options, std::int64_t in_channels, std::int64_t glosses,
                       bool synchronized)
    : with_positions_(options.get_or("pe", true)),
      dropout_(options.get_or("dropout", 0.1, {0, 0.999})) {
  const auto hidden = options.get_or<std::int64_t>("hidden_size", 512, {2, 65536});
  const auto inner = options.get_or<std::int64_t>("ff_size", 2048, {1, 65536});
  const auto sizes = options.tuple<std::int64_t>("ff_kernelsize", {3, 3}, {1, 63});
  if (hidden % 2 != 0) options.fail("hidden_size", "must be even");

  projection_ = add<Linear>("fc1", in_channels, hidden);
  norm_ =
      add<Layer>("bn1")->add<BatchNorm>("norm", hidden, NormConfig{.synchronized = synchronized});
  const auto block = add<Layer>("feedforward");
  inner_norm_ = block->add<LayerNorm>("layer_norm", hidden, kLayerNormEps);
  const auto convolutions = block->add<Layer>("pwff_layer");
  widening_ = convolutions->add<TimeConv>("0", hidden, inner, sizes[0]);
  narrowing_ = convolutions->add<TimeConv>("3", inner, hidden, sizes[1]);
  outer_norm_ = add<LayerNorm>("layer_norm", hidden, kLayerNormEps);
  classifier_ = add<Linear>("gloss_output_layer", hidden, glosses);
  classifier_->class_rows = ClassRows{};
}

at::Tensor VisualHead::drop(const at::Tensor& values, const Layer& after,
                            const ForwardContext& context) const {
  return is_training() && dropout_ > 0 ? dropout(values, dropout_, context.key.fold(after.path()))
                                       : values;
}

at::Tensor VisualHead::forward(const at::Tensor& features, const at::Tensor& lengths,
                               const ForwardContext& context) const {
  const at::Tensor is_real = at::arange(features.size(1), lengths.options()) < lengths.unsqueeze(1);
  at::Tensor x =
      norm_->forward_masked(projection_->forward(features, context), is_real, context).relu();
  if (with_positions_) x = x + position_codes(x.size(1), x.size(2), x.options());
  x = drop(x, *norm_, context);
  const at::Tensor inner = drop(
      widening_->forward(inner_norm_->forward(x, context), context).relu(), *widening_, context);
  x = x + drop(narrowing_->forward(inner, context), *narrowing_, context);
  return classifier_->forward(outer_norm_->forward(x, context), context)
      .to(context.compute.weight_dtype());
}

}  // namespace keel::sign
