#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/augment/preprocessor.h"
#include "models/image/image.h"

namespace keel::segmentation {

/// SegDataPreProcessor.
class Preprocessor {
 public:
  struct SegmentationBatch {
    at::Tensor images;
    at::Tensor mask;
  };
  /// Consecutive images of one size in a batch, so that none is padded to fit another.
  struct Group {
    /// The images, padded from `size` as the preprocessor's `test_cfg` says.
    at::Tensor images;
    Size size;
    /// Each image's size in its file.
    std::vector<Size> original_sizes;
  };

  Preprocessor(const Options& options, std::int64_t channels);

  /// `seg_pad_val`.
  std::int64_t padding_label() const { return padding_label_; }

  const ImagePreprocessor& of_images() const { return images_; }

  Fields collate(std::span<const Sample> samples) const;
  SegmentationBatch for_training(const Fields& batch, const Compute& compute) const;
  /// The whole batch's images, padded as for evaluation.
  at::Tensor images(const Fields& batch, const Compute& compute) const {
    return evaluation_.apply(images_.forward(batch, compute), padding_value_);
  }
  /// [N, 2] int64, on the host: the height and width of each image's file.
  static at::Tensor original_sizes(const Fields& batch);
  /// Splits the batch into groups. This waits for the device.
  std::vector<Group> for_evaluation(const Fields& batch, const Compute& compute) const;

 private:
  /// `size` and `size_divisor`.
  struct Padding {
    explicit Padding(const Options& options);
    at::Tensor apply(const at::Tensor& maps, double value) const;

    std::vector<std::int64_t> least;
    std::int64_t divisor;
  };

  double padding_value_;
  std::int64_t padding_label_;
  Padding training_;
  Padding evaluation_;
  ImagePreprocessor images_;
};

}  // namespace keel::segmentation
