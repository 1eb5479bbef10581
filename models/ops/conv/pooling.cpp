#include "models/ops/conv/pooling.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/reach.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct MaxPool : torch::autograd::Function<MaxPool> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const Triple& kernel,
                            const SlidingWindow& window, bool notes_winners) {
    std::vector<std::int64_t> shape = x.sizes().vec();
    for (int axis = 0; axis < 3; ++axis) {
      shape[2 + axis] =
          (shape[2 + axis] + 2 * window.padding[axis] - kernel[axis]) / window.stride[axis] + 1;
    }
    const at::Tensor y = at::empty(shape, x.options(), at::MemoryFormat::ChannelsLast3d);
    const at::Tensor winners = at::empty({notes_winners ? y.numel() : 0}, at::kByte);
    auto* noted = notes_winners ? winners.data_ptr<std::uint8_t>() : nullptr;
    Reach(x, y, kernel, window, false)
        .for_each_pixel(x.size(0), [&, maps = maps_of(x, y)](auto offset, const auto& taps) {
          depthwise_simd::take_largest(maps, offset, taps, noted);
        });
    context->save_for_backward({winners});
    context->saved_data["shape"] = x.sizes();
    context->saved_data["window"] = std::array{kernel, window.stride, window.padding};
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    const at::Tensor winners = context->get_saved_variables()[0];
    const auto [kernel, stride, padding] =
        context->saved_data["window"].to<std::array<Triple, 3>>();
    const at::Tensor dy = with_channels_last(outputs[0]);
    const at::Tensor dx = at::empty(context->saved_data["shape"].toIntVector(), dy.options(),
                                    at::MemoryFormat::ChannelsLast3d);
    const auto* noted = winners.const_data_ptr<std::uint8_t>();
    Reach(dy, dx, kernel, {stride, padding}, true)
        .for_each_pixel(dx.size(0), [&, maps = maps_of(dy, dx)](auto offset, const auto& taps) {
          depthwise_simd::gather_winnings(maps, offset, taps, noted);
        });
    return {dx, {}, {}, {}};
  }
};

// ATen gets what is left, so it also reports a window that does not fit.
bool suits_own_kernel(const at::Tensor& maps, const PoolGeometry& geometry,
                      const Compute& compute) {
  const auto& [kernel, stride, padding] = geometry;
  return compute.tuned && maps.is_cpu() && maps.numel() > 0 &&
         (maps.scalar_type() == at::kFloat || maps.scalar_type() == at::kBFloat16) &&
         kernel.height * kernel.width <= 256 &&
         maps.size(2) + 2 * padding.height >= kernel.height &&
         maps.size(3) + 2 * padding.width >= kernel.width;
}

}  // namespace

at::Tensor max_pool(const at::Tensor& maps, const PoolGeometry& geometry, const Compute& compute) {
  const auto& [kernel, stride, padding] = geometry;
  if (!suits_own_kernel(maps, geometry, compute))
    return at::max_pool2d(maps, kernel.list(), stride.list(), padding.list());
  const SlidingWindow window{{1, stride.height, stride.width}, {0, padding.height, padding.width}};
  return MaxPool::apply(with_channels_last(maps).unsqueeze(2),
                        Triple{1, kernel.height, kernel.width}, window,
                        maps.requires_grad() && at::GradMode::is_enabled())
      .squeeze(2);
}

at::Tensor max_pool3d(const at::Tensor& input, const Triple& kernel, const Triple& stride,
                      const Compute& compute) {
  const PoolGeometry in_space{
      {kernel[1], kernel[2]}, {stride[1], stride[2]}, {kernel[1] / 2, kernel[2] / 2}};
  const at::Tensor clips = as_clips(max_pool(as_frames(input), in_space, compute), input.size(0));
  if (kernel[0] == 1) return subsample(clips, {stride[0], 1, 1});
  // Flattened any other way, a batch of one clip gets a stride that hides its layout from ATen.
  const at::Tensor rows = clips.movedim(1, 4).flatten(2, 3).movedim(3, 1);
  return max_pool(rows, {{kernel[0], 1}, {stride[0], 1}, {kernel[0] / 2, 0}}, compute)
      .unflatten(3, clips.sizes().slice(3));
}

}  // namespace keel
