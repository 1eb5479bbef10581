#pragma once

#include <memory>
#include <string_view>

#include "models/tasks/detection/networks/box_head.h"
#include "models/tasks/detection/networks/roi_extractor.h"

namespace keel::detection {

/// StandardRoIHead: the second stage, which looks at each proposal by itself.
class RoiHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "RoI head";
  using Context = HeadContext;

  RoiHead(const Options& options, const Context& context);

  Fields loss(const Features& maps, const Detections& proposals, const ImageMetas& images,
              const ForwardContext& context) const;
  Detections detect(const Features& maps, const Detections& proposals, const ImageMetas& images,
                    const ForwardContext& context) const;

  std::int64_t class_count() const { return box_head_->class_count(); }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  at::Tensor regions(const Features& maps, const at::Tensor& boxes,
                     const ForwardContext& context) const;

  InitConfig init_;
  TargetBuilder teacher_;
  std::unique_ptr<RoiExtractor> extractor_;
  std::shared_ptr<BoxHead> box_head_;
};

}  // namespace keel::detection
