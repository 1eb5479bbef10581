#include "models/ops/conv/depthwise.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/conv/depthwise_simd.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

using depthwise_simd::Tap;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kVolumeChannelsLast = at::MemoryFormat::ChannelsLast3d;

// Which pixels of `from` each pixel of `to` reads, and through which taps of the kernel. Backwards,
// `to` is the convolution's input.
class Reach {
 public:
  Reach(const at::Tensor& from, const at::Tensor& to, const Triple& kernel, const Triple& stride,
        bool backwards)
      : channels_(from.size(1)), clip_(from.numel() / from.size(0)), size_(volume_size(to)) {
    std::int64_t pixel_step = channels_;
    std::int64_t weight_step = channels_;
    for (int axis = 2; axis >= 0; --axis) {
      const std::int64_t length = from.size(2 + axis);
      lines_[axis].resize(size_[axis]);
      for (std::int64_t out = 0; out < (backwards ? length : size_[axis]); ++out) {
        for (std::int64_t tap = 0; tap < kernel[axis]; ++tap) {
          const std::int64_t in = out * stride[axis] + tap - kernel[axis] / 2;
          if (in < 0 || in >= (backwards ? size_[axis] : length)) continue;
          const auto [reader, read] = backwards ? std::pair{in, out} : std::pair{out, in};
          lines_[axis][reader].push_back({read * pixel_step, tap * weight_step});
        }
      }
      pixel_step *= length;
      weight_step *= kernel[axis];
    }
  }

  // Calls `visit(frame, offset, taps)` for each pixel of `to`. A frame belongs to one thread.
  void for_each_pixel(std::int64_t clips, const auto& visit) const {
    at::parallel_for(0, clips * size_[0], 1, [&](std::int64_t begin, std::int64_t end) {
      std::vector<Tap> rows;
      std::vector<Tap> taps;
      for (std::int64_t frame = begin; frame < end; ++frame) {
        std::int64_t offset = frame * size_[1] * size_[2] * channels_;
        for (const std::vector<Tap>& row : lines_[1]) {
          combine(lines_[0][frame % size_[0]], row, frame / size_[0] * clip_, rows);
          for (const std::vector<Tap>& column : lines_[2]) {
            combine(rows, column, 0, taps);
            visit(frame, std::exchange(offset, offset + channels_), taps);
          }
        }
      }
    });
  }

 private:
  static void combine(const std::vector<Tap>& outer, const std::vector<Tap>& inner,
                      std::int64_t start, std::vector<Tap>& all) {
    all.resize(outer.size() * inner.size());
    auto next = all.begin();
    for (const Tap& a : outer) {
      for (const Tap& b : inner) *next++ = {start + a.pixel + b.pixel, a.weight + b.weight};
    }
  }

  std::int64_t channels_;
  std::int64_t clip_;
  Triple size_;
  std::array<std::vector<std::vector<Tap>>, 3> lines_;
};

void convolve(const at::Tensor& from, const at::Tensor& weight, const Triple& stride,
              bool backwards, const at::Tensor& to) {
  const at::Tensor by_tap = weight.flatten(1).t().contiguous();
  const depthwise_simd::Operands operands{from.const_data_ptr<float>(),
                                          by_tap.const_data_ptr<float>(), from.size(1)};
  Reach(from, to, volume_size(weight), stride, backwards)
      .for_each_pixel(to.size(0),
                      [&, out = to.data_ptr<float>()](auto, auto offset, const auto& taps) {
                        depthwise_simd::gather(operands, taps, out + offset);
                      });
}

at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& dy, const at::Tensor& weight,
                           const Triple& stride) {
  const at::Tensor by_frame = at::zeros({dy.size(0) * dy.size(2), weight.numel()}, at::kFloat);
  const auto* pixels = x.const_data_ptr<float>();
  const auto* gradients = dy.const_data_ptr<float>();
  auto* sums = by_frame.data_ptr<float>();
  const std::int64_t channels = x.size(1);
  const std::int64_t weights = weight.numel();
  Reach(x, dy, volume_size(weight), stride, false)
      .for_each_pixel(dy.size(0), [&](auto frame, auto offset, const auto& taps) {
        depthwise_simd::scatter({pixels, gradients + offset, channels}, taps,
                                sums + frame * weights);
      });
  return by_frame.sum(0).view({-1, channels}).t().reshape(weight.sizes());
}

struct Depthwise : torch::autograd::Function<Depthwise> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const Triple& stride) {
    std::vector<std::int64_t> shape = x.sizes().vec();
    for (int axis = 0; axis < 3; ++axis) shape[2 + axis] = divide_up(shape[2 + axis], stride[axis]);
    at::Tensor y = at::empty(shape, x.options(), kVolumeChannelsLast);
    convolve(x, weight, stride, false, y);
    context->save_for_backward({x, weight});
    context->saved_data["stride"] = stride;
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const variable_list saved = context->get_saved_variables();
    const auto stride = context->saved_data["stride"].to<Triple>();
    const at::Tensor dy = outputs[0].contiguous(kVolumeChannelsLast);
    variable_list gradients(3);
    if (context->needs_input_grad(1)) {
      gradients[1] = weight_gradient(saved[0], dy, saved[1], stride);
    }
    if (context->needs_input_grad(0)) {
      gradients[0] = at::empty_like(saved[0], kVolumeChannelsLast);
      convolve(dy, saved[1], stride, true, gradients[0]);
    }
    return gradients;
  }
};

}  // namespace

at::Tensor depthwise_conv3d(const at::Tensor& input, const at::Tensor& weight,
                            const Triple& stride) {
  TORCH_CHECK(input.dim() == 5 && weight.size(0) == input.size(1) && weight.size(1) == 1,
              "a depthwise convolution with weights ", weight.sizes(), " got ", input.sizes());
  return Depthwise::apply(input.to(at::kFloat).contiguous(kVolumeChannelsLast), weight, stride);
}

}  // namespace keel
