#pragma once

#include <string_view>

#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/networks/targets.h"

namespace keel::detection {

/// The second stage of a detector, which looks at each proposal by itself.
class RoiHead : public Layer {
 public:
  static constexpr std::string_view kKind = "RoI head";
  using Context = HeadContext;

  virtual std::int64_t class_count() const = 0;

  /// The network's raw outputs for each proposal. Every field is [N, proposals, ...].
  virtual Fields raw_outputs(const Features& maps, const Detections& proposals,
                             const ForwardContext& context) const = 0;

  virtual Fields loss(const Features& maps, const Detections& proposals, const ImageMetas& images,
                      const ForwardContext& context) const = 0;

  /// The boxes before non-maximum suppression.
  virtual Detections detect(const Features& maps, const Detections& proposals,
                            const ImageMetas& images, const ForwardContext& context) const = 0;
};

}  // namespace keel::detection
