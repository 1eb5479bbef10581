#pragma once

#include <string_view>

#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/networks/targets.h"

namespace keel::detection {

/// The second stage of a detector, which looks at each proposal by itself.
class RoiHead : public Layer {
 public:
  static constexpr std::string_view kKind = "RoI head";
  struct Context {
    const Registry& registry;
    std::vector<std::int64_t> in_channels;
    const Classes& classes;
    /// One for each stage, or one for all.
    std::vector<Options> train_cfgs;
    Options test_cfg;
  };

  virtual std::int64_t class_count() const = 0;
  virtual ImageMetas::Extras extras() const = 0;
  virtual Json mask_notes() const = 0;

  /// The box heads' raw outputs for each proposal, and as `proposals` the boxes that the deltas
  /// apply to. Every field is [N, proposals, ...].
  virtual Fields raw_outputs(const Features& maps, const Detections& proposals,
                             const ImageMetas& images, const ForwardContext& context) const = 0;

  virtual Fields loss(const Features& maps, const Detections& proposals, const ImageMetas& images,
                      const ForwardContext& context) const = 0;

  /// The final detections, in the original images.
  virtual Detections detect(const Features& maps, const Detections& proposals,
                            const ImageMetas& images, const ForwardContext& context) const = 0;
};

}  // namespace keel::detection
