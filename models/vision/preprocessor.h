#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/config/options.h"
#include "runtime/data/sample.h"
#include "runtime/device/compute.h"

namespace keel {

struct PreprocessorSettings {
  /// One for each channel, or one for all, in the order after any swap.
  std::vector<double> mean{0};
  std::vector<double> std{1};
  bool swap_red_and_blue = false;
  std::int64_t pad_size_divisor = 1;
  double pad_value = 0;

  /// Reads all but the swap, for which each toolbox has its own key.
  static PreprocessorSettings read(const Options& options, std::int64_t channels);
};

/// Turns images into a network's input. They travel as bytes, and are normalised on the device.
class ImagePreprocessor {
 public:
  ImagePreprocessor(PreprocessorSettings settings, std::int64_t channels);

  /// Stacks the samples' images, padded at the bottom and right to one size.
  Fields collate(std::span<const Sample> samples) const;
  /// [N, C, H, W], in the layout and type that `compute` calls for.
  at::Tensor forward(const Fields& batch, const Compute& compute) const;

 private:
  /// [..., C] to floats, keeping the channels' order.
  at::Tensor normalize(const at::Tensor& pixels, c10::ScalarType dtype) const;
  at::Tensor look_up(const at::Tensor& pixels, c10::ScalarType dtype) const;

  PreprocessorSettings settings_;
  std::int64_t channels_;
};

}  // namespace keel
