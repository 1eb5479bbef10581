#include "models/tasks/text_recognition/networks/mini_vgg.h"

#include <array>

#include <ATen/ATen.h>

#include "models/ops/conv/pooling.h"

namespace keel::text_recognition {
namespace {

enum class Pooling : std::uint8_t { none, both_ways, downwards };

struct StagePlan {
  std::int64_t width;  // In units of base_channels.
  std::int64_t kernel_size;
  bool normed;
  Pooling pooling;
};

constexpr std::array<StagePlan, 7> kStages{{{1, 3, false, Pooling::both_ways},
                                            {2, 3, false, Pooling::both_ways},
                                            {4, 3, true, Pooling::none},
                                            {4, 3, false, Pooling::downwards},
                                            {8, 3, true, Pooling::none},
                                            {8, 3, false, Pooling::downwards},
                                            {8, 2, true, Pooling::none}}};

}  // namespace

MiniVgg::MiniVgg(const Options& options, const Context& context)
    : init_(options, "[{type: Xavier, layer: Conv2d}, {type: Uniform, layer: BatchNorm2d}]"),
      leaky_(options.get_or("leaky_relu", true)),
      out_channels_(context.in_channels) {
  if (options.get_or("input_channels", context.in_channels) != context.in_channels) {
    options.fail("input_channels", fmt::format("must be {}, as in the data's images\nOr change "
                                               "color_type where they are loaded.",
                                               context.in_channels));
  }
  const auto base = options.get_or<std::int64_t>("base_channels", 64, {1, 1024});
  const auto layers = add<Layer>("cnn");
  for (const StagePlan& plan : kStages) {
    const std::string number = std::to_string(stages_.size());
    const ConvShape shape{.in_channels = out_channels_,
                          .out_channels = plan.width * base,
                          .kernel_size = plan.kernel_size,
                          .padding = (plan.kernel_size - 1) / 2};
    out_channels_ = shape.out_channels;
    Stage& stage = stages_.emplace_back();
    stage.conv = layers->add<Conv2d>("conv" + number, shape, ConvStyle{.bias = true});
    if (plan.normed) {
      stage.norm = layers->add<BatchNorm>("batchnorm" + number, out_channels_, NormConfig{});
    }
  }
}

void MiniVgg::check_size(at::IntArrayRef size) const {
  if (size[0] / 16 == 2 && size[1] >= 4) return;
  throw InputError(
      "the image is {} x {}, and MiniVGG takes a height of 32 to 47 and a width of at least 4\n"
      "Give the pipeline `RescaleToHeight` with `height: 32` and a min_width, or `Resize`.",
      size[1], size[0]);
}

Features MiniVgg::forward(const at::Tensor& images, const ForwardContext& context) const {
  at::Tensor maps = images;
  for (std::size_t i = 0; const auto& [conv, norm] : stages_) {
    maps = conv->forward(maps, context);
    if (norm)
      maps = norm->forward(maps, context,
                           {.activation = leaky_ ? Activation::none : Activation::relu});
    // The activation is monotonic, so it can run after max pooling, on fewer values.
    const Pooling pooling = kStages[i++].pooling;
    if (pooling == Pooling::both_ways) maps = max_pool(maps, {2, 2}, context.compute);
    if (pooling == Pooling::downwards) maps = max_pool(maps, {2, {2, 1}, {0, 1}}, context.compute);
    if (leaky_ || !norm) maps = leaky_ ? at::leaky_relu(maps, 0.2) : maps.relu();
  }
  return {maps};
}

}  // namespace keel::text_recognition
