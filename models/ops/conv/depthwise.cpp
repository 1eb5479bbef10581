#include "models/ops/conv/depthwise.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/depthwise_simd.h"
#include "models/ops/conv/reach.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kVolumeChannelsLast = at::MemoryFormat::ChannelsLast3d;

void convolve(const at::Tensor& from, const at::Tensor& weight, const SlidingWindow& window,
              bool backwards, const at::Tensor& to) {
  const at::Tensor by_tap = weight.flatten(1).t().contiguous();
  const depthwise_simd::Maps maps = maps_of(from, to);
  Reach(from, to, volume_size(weight), window, backwards)
      .for_each_pixel(to.size(0),
                      [&, factors = by_tap.const_data_ptr<float>()](auto offset, const auto& taps) {
                        depthwise_simd::gather(maps, offset, taps, factors);
                      });
}

// A job is a band of the output's rows. The bands follow from the shapes, and not from the threads.
at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& dy, const Triple& kernel,
                           const SlidingWindow& window) {
  constexpr std::int64_t kBandPixels = 512;
  const Triple input = volume_size(x);
  const Triple output = volume_size(dy);
  const std::int64_t channels = x.size(1);
  const depthwise_simd::Slide slide{
      channels,         input[2],          output[2],       kernel[2],
      window.stride[2], window.padding[2], window.dilation, x.scalar_type() == at::kBFloat16};
  const std::int64_t lines = dy.size(0) * output[0] * output[1];
  const std::int64_t band = divide_up(kBandPixels, output[2]);
  const std::int64_t kernel_rows = kernel[0] * kernel[1];
  const at::Tensor by_band =
      at::zeros({divide_up(lines, band), kernel_rows * kernel[2], channels}, at::kFloat);
  const auto* pixels = static_cast<const std::byte*>(x.const_data_ptr());
  const auto* gradients = static_cast<const std::byte*>(dy.const_data_ptr());
  const std::int64_t pixel_bytes = channels * x.element_size();
  auto* sums = by_band.data_ptr<float>();
  const auto read_by = [&](std::int64_t out, std::int64_t tap, std::size_t axis) {
    return out * window.stride[axis] + tap * window.dilation - window.padding[axis];
  };
  at::parallel_for(0, by_band.size(0), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t line = begin * band; line < std::min(end * band, lines); ++line) {
      const auto [clip, frame] = std::div(line / output[1], output[0]);
      for (std::int64_t row = 0; row < kernel_rows; ++row) {
        const std::int64_t t = read_by(frame, row / kernel[1], 0);
        const std::int64_t y = read_by(line % output[1], row % kernel[1], 1);
        if (t < 0 || t >= input[0] || y < 0 || y >= input[1]) continue;
        depthwise_simd::add_row_products(
            slide, pixels + ((clip * input[0] + t) * input[1] + y) * input[2] * pixel_bytes,
            gradients + line * output[2] * pixel_bytes,
            sums + (line / band * kernel_rows + row) * kernel[2] * channels);
      }
    }
  });
  return by_band.sum(0).t().reshape({channels, 1, kernel[0], kernel[1], kernel[2]});
}

SlidingWindow centred(const at::Tensor& weight, const Triple& stride) {
  return {stride, {weight.size(2) / 2, weight.size(3) / 2, weight.size(4) / 2}};
}

struct Depthwise : torch::autograd::Function<Depthwise> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const Triple& stride) {
    std::vector<std::int64_t> shape = x.sizes().vec();
    for (int axis = 0; axis < 3; ++axis) shape[2 + axis] = divide_up(shape[2 + axis], stride[axis]);
    at::Tensor y = at::empty(shape, x.options(), kVolumeChannelsLast);
    convolve(x, weight, centred(weight, stride), false, y);
    context->save_for_backward({x, weight});
    context->saved_data["stride"] = stride;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const SlidingWindow window = centred(saved[1], context->saved_data["stride"].to<Triple>());
    const at::Tensor dy = outputs[0].contiguous(kVolumeChannelsLast);
    variable_list gradients(3);
    if (context->needs_input_grad(1)) {
      gradients[1] = weight_gradient(saved[0], dy, volume_size(saved[1]), window);
    }
    if (context->needs_input_grad(0)) {
      gradients[0] = at::empty_like(saved[0], kVolumeChannelsLast);
      convolve(dy, saved[1], window, true, gradients[0]);
    }
    return gradients;
  }
};

// Maps are clips of one frame. The gradient of the weights is always Keel's own. oneDNN is the
// faster in the other two passes, unless the kernel is dilated.
class DepthwisePlan final : public ConvPlan {
 public:
  DepthwisePlan(ConvRecipe recipe, c10::intrusive_ptr<ConvPlan> direct)
      : recipe_(std::move(recipe)),
        direct_(std::move(direct)),
        window_{{1, recipe_.strides[0], recipe_.strides[1]},
                {0, recipe_.padding[0], recipe_.padding[1]},
                recipe_.dilation} {}

  at::Tensor pack(const at::Tensor& weight) override {
    return recipe_.dilation == 1 ? direct_->pack(weight) : weight;
  }
  std::vector<std::int64_t> packing() const override {
    return recipe_.dilation == 1 ? direct_->packing() : std::vector<std::int64_t>();
  }

  at::Tensor forward(const at::Tensor& x, const at::Tensor& packed, const at::Tensor& bias,
                     const at::Tensor& residual) override {
    if (recipe_.dilation == 1) return direct_->forward(x, packed, bias, residual);
    const at::Tensor y = at::empty(recipe_.output(), recipe_.dtype, at::MemoryFormat::ChannelsLast);
    convolve(x.unsqueeze(2), packed.unsqueeze(2), window_, false, y.unsqueeze(2));
    if (bias.defined()) y.add_(bias.view({-1, 1, 1}));
    if (residual.defined()) y.add_(residual);
    return activate(y, recipe_.activation);
  }

  at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& weight) override {
    if (recipe_.dilation == 1) return direct_->input_gradient(dy, weight);
    const at::Tensor dx = at::empty(recipe_.input, recipe_.dtype, at::MemoryFormat::ChannelsLast);
    convolve(dy.unsqueeze(2), weight.unsqueeze(2), window_, true, dx.unsqueeze(2));
    return dx;
  }

  std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy,
                                                        const at::Tensor& x) override {
    return {weight_gradient(x.unsqueeze(2), dy.unsqueeze(2),
                            {1, recipe_.weight[2], recipe_.weight[3]}, window_)
                .squeeze(2),
            recipe_.bias ? dy.sum({0, 2, 3}, false, at::kFloat) : at::Tensor()};
  }

 private:
  ConvRecipe recipe_;
  c10::intrusive_ptr<ConvPlan> direct_;
  SlidingWindow window_;
};

}  // namespace

c10::intrusive_ptr<ConvPlan> plan_depthwise(const ConvRecipe& recipe,
                                            c10::intrusive_ptr<ConvPlan> direct) {
  return c10::make_intrusive<DepthwisePlan>(recipe, std::move(direct));
}

at::Tensor depthwise_conv3d(const at::Tensor& input, const at::Tensor& weight,
                            const Triple& stride) {
  TORCH_CHECK(input.dim() == 5 && weight.size(0) == input.size(1) && weight.size(1) == 1,
              "a depthwise convolution with weights ", weight.sizes(), " got ", input.sizes());
  const at::Tensor x = input.scalar_type() == at::kBFloat16 ? input : input.to(at::kFloat);
  return Depthwise::apply(x.contiguous(kVolumeChannelsLast), weight, stride);
}

}  // namespace keel
