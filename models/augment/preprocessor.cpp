#include "models/augment/preprocessor.h"

#include <ATen/ATen.h>
#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>

#include "models/image/image.h"
#include "models/ops/resize/resample.h"
#include "runtime/core/timeline.h"
#include "runtime/device/transfer.h"

namespace keel {
namespace {

constexpr const char* kPadding = "padding";
constexpr const char* kMixPartners = "mix_partners";
constexpr const char* kMixShares = "mix_shares";
// [H, W, 0]. The size is in the shape, which the host can read without waiting for the device.
constexpr const char* kResizedShape = "resized_shape";
// [N, C, H, W]: the network's input, in a batch that has it already.
constexpr const char* kNetworkInput = "network_input";
constexpr std::int64_t kLevels = 256;

}  // namespace

std::int64_t image_channels(const DataInfo& data) { return data.shapes.at(kImage).back(); }

Options preprocessor_section(const Options& model, const Options& top_level) {
  if (!model.has("data_preprocessor")) return top_level;
  for (const std::string& key : top_level.keys()) top_level.inapplicable({key});
  return model.section("data_preprocessor");
}

PreprocessorSettings PreprocessorSettings::read(const Options& options, std::int64_t channels) {
  PreprocessorSettings settings = read_statistics(options, channels);
  settings.pad_size_divisor = options.get_or<std::int64_t>("pad_size_divisor", 1, {1, 1024});
  settings.pad_value = options.get_or("pad_value", 0.0);
  return settings;
}

PreprocessorSettings PreprocessorSettings::read_statistics(const Options& options,
                                                           std::int64_t channels) {
  PreprocessorSettings settings;
  if (!options.has("mean") && !options.has("std")) return settings;
  const auto per_channel = [&](std::string_view key, const Bounds& bounds) {
    auto values = options.get<std::vector<double>>(key, bounds);
    if (values.size() != 1 && std::ssize(values) != channels) {
      options.fail(key, fmt::format("has {} values, and the images have {} channels", values.size(),
                                    channels));
    }
    return values;
  };
  settings.mean = per_channel("mean", {});
  settings.std = per_channel("std", kPositive);
  return settings;
}

bool read_channel_swap(const Options& options) {
  const bool to_rgb = options.get_or("bgr_to_rgb", false);
  return options.get_or("rgb_to_bgr", false) || to_rgb;
}

ImagePreprocessor read_image_preprocessor(const Options& model, const Model::Context& context,
                                          const std::vector<std::string>& types,
                                          bool reads_batch_augments) {
  const Options options = preprocessor_section(model, context.data_preprocessor);
  options.one_of("type", types);
  if (!reads_batch_augments) options.supports_only("batch_augments", "null");
  PreprocessorSettings settings = PreprocessorSettings::read(options, image_channels(context.data));
  settings.swap_red_and_blue = read_channel_swap(options);
  return {settings, image_channels(context.data)};
}

ImagePreprocessor::ImagePreprocessor(PreprocessorSettings settings, std::int64_t channels)
    : settings_(std::move(settings)), channels_(channels) {
  settings_.swap_red_and_blue = settings_.swap_red_and_blue && channels == 3;
}

Fields ImagePreprocessor::collate(std::span<const Sample> samples) const {
  Size size{0, 0};
  c10::ScalarType dtype = at::kByte;  // Some transforms give floats, and not always to all samples.
  const auto round_up = [&](std::int64_t side) {
    return divide_up(side, settings_.pad_size_divisor) * settings_.pad_size_divisor;
  };
  for (const Sample& sample : samples) {
    const at::Tensor& image = sample.fields.at(kImage);
    if (image.size(2) != channels_) {
      throw InputError(
          "{}: has {} channels, and the model takes {}\nGive every pipeline the same color_type.",
          sample.name, image.size(2), channels_);
    }
    dtype = c10::promoteTypes(dtype, image.scalar_type());
    size = {std::max(size.height, round_up(image.size(0))),
            std::max(size.width, round_up(image.size(1)))};
  }

  const std::int64_t count = std::ssize(samples);
  const at::Tensor images = at::zeros({count, size.height, size.width, channels_}, dtype);
  at::Tensor padding;
  for (std::int64_t i = 0; i < count; ++i) {
    const at::Tensor& image = samples[i].fields.at(kImage);
    const Box place{0, 0, size_of(image)};
    crop(images[i], place).copy_(image);
    if (place.size != size && !padding.defined()) {
      padding = at::zeros({count, size.height, size.width, 1}, at::kBool);
    }
    if (place.size != size) crop(padding[i].fill_(true), place).fill_(false);
  }
  Fields batch{{kImage, images}};
  if (padding.defined()) batch[kPadding] = padding;
  return batch;
}

Fields ImagePreprocessor::adopt(const at::Tensor& images) const {
  if (images.is_floating_point()) return {{kNetworkInput, images}};
  const at::Tensor input = forward({{kImage, images}}, {.tuned = false});
  const std::int64_t divisor = settings_.pad_size_divisor;
  if (divisor == 1) return {{kNetworkInput, input}};
  const auto margin = [&](int axis) { return (divisor - input.size(axis) % divisor) % divisor; };
  return {{kNetworkInput, at::constant_pad_nd(input, {0, margin(3), 0, margin(2)}, pad_value())}};
}

Deployment ImagePreprocessor::deployment(std::string task, const DeploymentOptions& options) const {
  Deployment made{
      .task = std::move(task),
      .run = {},
      .normalize = [this](const at::Tensor& images) { return adopt(images).at(kNetworkInput); },
      .size_divisor = settings_.pad_size_divisor};
  if (options.is_raw) {
    made.notes["normalization"] = {{"mean", settings_.mean},
                                   {"std", settings_.std},
                                   {"swaps_channels", settings_.swap_red_and_blue},
                                   {"pad_value", settings_.pad_value}};
  }
  return made;
}

Size ImagePreprocessor::input_size(const Fields& batch) {
  if (const at::Tensor* input = batch.find(kNetworkInput)) return {input->size(2), input->size(3)};
  const at::Tensor* shape = batch.find(kResizedShape);
  return size_of(shape ? *shape : batch.at(kImage).select(0, 0));
}

void ImagePreprocessor::plan_mix(Fields& batch, const at::Tensor& partners,
                                 const at::Tensor& shares) {
  batch[kMixPartners] = partners;
  batch[kMixShares] = shares.unsqueeze(2);
}

void ImagePreprocessor::plan_resize(Fields& batch, Size size) {
  check_image_size(size);
  batch[kResizedShape] = at::empty({size.height, size.width, 0}, at::kByte);
}

void ImagePreprocessor::pad_to(Fields& batch, Size least) {
  if (batch.contains(kResizedShape)) {
    throw InputError("batch_augments cannot pad a batch after they resize it\nSwap the two.");
  }
  const Size size = input_size(batch);
  const std::array margins{0L, 0L,
                           0L, std::max(least.width - size.width, 0L),
                           0L, std::max(least.height - size.height, 0L)};
  if (std::ranges::max(margins) == 0) return;
  at::Tensor& padding = batch[kPadding];
  at::Tensor& images = batch[kImage];
  if (!padding.defined())
    padding = at::zeros({images.size(0), size.height, size.width, 1}, at::kBool);
  padding = at::constant_pad_nd(padding, margins, true);
  images = at::constant_pad_nd(images, margins);
}

at::Tensor ImagePreprocessor::forward(const Fields& batch, const Compute& compute) const {
  if (const at::Tensor* ready = batch.find(kNetworkInput)) return *ready;
  const at::Tensor& pixels = batch.at(kImage);
  at::Tensor input;
  if (compute.tuned && pixels.is_cpu() && pixels.scalar_type() == at::kByte) {
    input = look_up(pixels, compute.dtype);
  } else {
    input =
        normalize(settings_.swap_red_and_blue ? pixels.flip(3) : pixels, compute.weight_dtype());
  }
  if (const at::Tensor* padding = batch.find(kPadding)) {
    input.masked_fill_(*padding, settings_.pad_value);
  }
  if (const at::Tensor* partners = batch.find(kMixPartners)) {
    const at::Tensor own = input.to(compute.weight_dtype());
    input = own.index_select(0, *partners).lerp_(own, batch.at(kMixShares).to(own.dtype()));
  }
  input = input.permute({0, 3, 1, 2});
  if (const at::Tensor* shape = batch.find(kResizedShape)) {
    input =
        resize_bilinear(input, shape->sizes().slice(0, 2), /*align_corners=*/false, compute.tuned);
  }
  return compute.tuned ? input : input.contiguous();
}

// Upstream holds the mean and deviation in float32, whatever the model's precision.
at::Tensor ImagePreprocessor::normalize(const at::Tensor& pixels, c10::ScalarType dtype) const {
  const auto constant = [&](const std::vector<double>& values) {
    return upload(at::tensor(values, at::kFloat).to(dtype), pixels.device());
  };
  return (pixels.to(dtype) - constant(settings_.mean)) / constant(settings_.std);
}

// A byte has 256 values, so a table gives the plain form's results in one pass.
at::Tensor ImagePreprocessor::look_up(const at::Tensor& pixels, c10::ScalarType dtype) const {
  const at::Tensor levels = at::arange(kLevels).unsqueeze(1).expand({kLevels, channels_});
  const at::Tensor table = normalize(levels, at::kFloat).to(dtype).contiguous();
  at::Tensor result = at::empty(pixels.sizes(), dtype);
  const auto* in = pixels.const_data_ptr<std::uint8_t>();
  const std::int64_t channels = channels_;
  const bool swap = settings_.swap_red_and_blue;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kBFloat16, at::kHalf, dtype, "look_up", [&] {
    const auto* values = table.const_data_ptr<scalar_t>();
    auto* out = result.data_ptr<scalar_t>();
    at::parallel_for(
        0, pixels.numel() / channels, 16384, [=](std::int64_t begin, std::int64_t end) {
          for (std::int64_t at = begin * channels; at < end * channels; at += channels) {
            for (std::int64_t c = 0; c < channels; ++c) {
              out[at + c] = values[in[at + (swap ? 2 - c : c)] * channels + c];
            }
          }
        });
  });
  return result;
}

}  // namespace keel
