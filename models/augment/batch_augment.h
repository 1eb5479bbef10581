#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/model/model.h"

namespace keel {

/// Changes a whole training batch of images. It runs on a data loader thread, where it draws its
/// random numbers and changes the annotations. It leaves the work on pixels to the device, through
/// the `plan_` functions of ImagePreprocessor.
class BatchAugment {
 public:
  static constexpr std::string_view kKind = "batch augmentation";
  struct Context {
    /// Whether the batch is a detector's. Otherwise each image has one label.
    bool has_boxes;
    /// What the preprocessor pads a normalised image with.
    double pad_value = 0;
  };

  virtual ~BatchAugment() = default;
  virtual void apply(Fields& batch, const BatchDraw& draw) const = 0;
};

/// MMPreTrain's choice of one of its `augments` for each batch, by their `probs`. It does nothing
/// if there are none.
class RandomBatchAugment {
 public:
  RandomBatchAugment(const Options& options, const Registry& registry);

  void apply(Fields& batch, const BatchDraw& draw) const;

 private:
  std::vector<std::unique_ptr<BatchAugment>> augments_;
  /// The augmentations' cumulative probabilities. A draw past the last leaves the batch as it is.
  std::vector<double> limits_;
};

/// The [N, classes] probabilities that a batch's [N] `labels` have become through Mixup or CutMix,
/// with the type of `logits`. In a batch that was not mixed, the labels themselves.
at::Tensor mixed_labels(const Fields& batch, const at::Tensor& labels, const at::Tensor& logits);

/// Registers Mixup and CutMix.
void register_batch_mixing(Registry& registry);

}  // namespace keel
