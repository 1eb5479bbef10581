#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/image/image.h"
#include "runtime/model/model.h"

namespace keel {

std::int64_t image_channels(const DataInfo& data);

/// A model's `data_preprocessor` section. As in upstream, the model's own wins over the `top_level`
/// one.
Options preprocessor_section(const Options& model, const Options& top_level);

struct PreprocessorSettings {
  /// The mean and std have a value for each channel, or one for all, in the order after any channel
  /// swap.
  std::vector<double> mean{0};
  std::vector<double> std{1};
  bool swap_red_and_blue = false;
  std::int64_t pad_size_divisor = 1;
  double pad_value = 0;

  /// Reads all settings but the channel swap, for which each toolbox has its own key.
  static PreprocessorSettings read(const Options& options, std::int64_t channels);
  /// Reads `mean` and `std` alone.
  static PreprocessorSettings read_statistics(const Options& options, std::int64_t channels);
};

/// Reads `bgr_to_rgb` and `rgb_to_bgr`, which mean the same.
bool read_channel_swap(const Options& options);

/// Turns images into a network's input. They travel as bytes, and are normalised on the device.
class ImagePreprocessor {
 public:
  ImagePreprocessor(PreprocessorSettings settings, std::int64_t channels);

  /// Stacks the samples' images, padded at the bottom and right to one size.
  Fields collate(std::span<const Sample> samples) const;
  /// The network's input: [N, C, H, W], in the layout and type that `compute` calls for.
  at::Tensor forward(const Fields& batch, const Compute& compute) const;
  /// The height and width that `forward` will give a batch.
  static Size input_size(const Fields& batch);

  /// The batch that stands for the `images` of an exported file, raw or not.
  Fields adopt(const at::Tensor& images) const;
  /// A deployment of that task, with what the preprocessor has to say.
  Deployment deployment(std::string task, const DeploymentOptions& options) const;

  /// Batch augmentations call these two on the host, and `forward` does the work. In a mix, each
  /// image keeps the `shares` [H, W] of its own pixels, and takes the rest from its entry of
  /// `partners` [N].
  static void plan_mix(Fields& batch, const at::Tensor& partners, const at::Tensor& shares);
  static void plan_resize(Fields& batch, Size size);
  /// Pads a batch further, on the host, to at least that size.
  static void pad_to(Fields& batch, Size least);

  std::int64_t pad_size_divisor() const { return settings_.pad_size_divisor; }
  double pad_value() const { return settings_.pad_value; }

 private:
  /// Normalises [..., C] pixels to floats, keeping the channels' order.
  at::Tensor normalize(const at::Tensor& pixels, c10::ScalarType dtype) const;
  at::Tensor look_up(const at::Tensor& pixels, c10::ScalarType dtype) const;

  PreprocessorSettings settings_;
  std::int64_t channels_;
};

/// The preprocessor of a model whose `data_preprocessor`, of one of these `types`, does what
/// MMEngine's does. Its `batch_augments` are refused unless the caller reads them.
ImagePreprocessor read_image_preprocessor(const Options& model, const Model::Context& context,
                                          const std::vector<std::string>& types,
                                          bool reads_batch_augments = false);

}  // namespace keel
