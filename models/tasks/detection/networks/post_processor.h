#pragma once

#include <cstdint>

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

  /// With the boxes multiplied by each image's `factors` [N, 2].
  Detections scaled(const at::Tensor& factors) const;
  /// As the metrics read them.
  Fields fields() const;
};

/// A `test_cfg`: which of a head's boxes are kept.
class PostProcessor {
 public:
  /// Which keys it has besides `nms` and `max_per_img`.
  struct Keys {
    bool score_thr;
    bool min_bbox_size;
  };
  PostProcessor(const Options& options, Keys keys);

  /// The best of those that score enough, are large enough, and overlap no better one of their
  /// label. They are sorted, and followed by empty boxes up to a size that depends on no value.
  Detections select(const Detections& found) const;

 private:
  double score_above_;
  double side_above_;
  double overlap_limit_;
  bool across_labels_;
  std::int64_t most_;
};

}  // namespace keel::detection
