#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "models/image/image.h"
#include "models/augment/preprocessor.h"

namespace keel::segmentation {

/// SegDataPreProcessor.
class Preprocessor {
 public:
  struct SegmentationBatch {
    at::Tensor images;
    at::Tensor mask;
  };
  /// Neighbours in a batch that have one size, so that none is padded for another's sake.
  struct Group {
    /// Padded as the preprocessor's `test_cfg` says, from `size`.
    at::Tensor images;
    Size size;
    /// Those of the files.
    std::vector<Size> original_sizes;
  };

  Preprocessor(const Options& options, std::int64_t channels);

  /// `seg_pad_val`.
  std::int64_t padding_label() const { return padding_label_; }

  Fields collate(std::span<const Sample> samples) const;
  SegmentationBatch for_training(const Fields& batch, const Compute& compute) const;
  /// It waits for the device.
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
