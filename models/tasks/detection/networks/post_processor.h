#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/image/run_mask.h"
#include "models/ops/boxes/suppression_kernel.h"
#include "runtime/config/options.h"
#include "runtime/core/tensors.h"

namespace keel::detection {

/// M boxes for each of N images.
struct Detections {
  /// [N, M, 4].
  at::Tensor boxes;
  at::Tensor scores;
  /// -1 where there is no box.
  at::Tensor labels;
  /// If defined, factors such as centerness that multiply the scores after the score threshold.
  at::Tensor score_factors{};
  /// If defined, the number of the prior that each box was predicted at.
  at::Tensor priors{};
  /// The fields kFoundMasks and kFoundMaskSizes, if there are masks, or those of an exported
  /// file.
  Fields masks{};

  /// Gives the boxes their masks, which are a list for each image of `sizes` [N, 2].
  void set_masks(const std::vector<std::vector<RunMask>>& images, const at::Tensor& sizes);

  /// A copy with the boxes multiplied by each image's `factors` [N, 2].
  Detections scaled(const at::Tensor& factors) const;
  /// The fields that the metrics read.
  Fields fields() const;
};

/// A `test_cfg`: which of a head's boxes are kept.
class PostProcessor {
 public:
  /// Which keys the section has besides `nms` and `max_per_img`.
  struct Keys {
    bool score_thr;
    bool min_bbox_size;
  };
  PostProcessor(const Options& options, Keys keys);

  /// Drops boxes that score too low or are too small, then applies NMS. The result is sorted by
  /// score, and padded with empty boxes to a size that does not depend on the data.
  Detections select(const Detections& found) const;

 private:
  double score_above_;
  double side_above_;
  double overlap_limit_;
  std::optional<kernels::Softening> softening_;
  bool across_labels_;
  std::int64_t most_;
};

}  // namespace keel::detection
