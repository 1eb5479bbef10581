#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "models/nn/init_config.h"
#include "models/nn/linear.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/networks/regression.h"
#include "runtime/data/dataset.h"

namespace keel::detection {

/// Shared2FCBBoxHead: classifies each region, and refines its box.
class BoxHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "box head";
  struct Context {
    const Registry& registry;
    /// The shape of one region's features.
    std::vector<std::int64_t> shape;
    const Classes& classes;
  };

  BoxHead(const Options& options, const Context& context);

  /// Gives the logits [R, C + 1] and the deltas [R, C, 4] of R regions.
  std::pair<at::Tensor, at::Tensor> forward(const at::Tensor& regions,
                                            const ForwardContext& context) const;

  /// `regions` [N * S, ...] are the features of the targets' priors.
  Fields loss(const at::Tensor& regions, const Targets& targets,
              const ForwardContext& context) const;
  /// A box for each class of each proposal.
  Detections detect(const at::Tensor& regions, const Detections& proposals,
                    const ImageMetas& images, const ForwardContext& context) const;

  std::int64_t class_count() const { return classes_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  BoxHead(const Options& options, const Context& context, const Defaults& defaults);

  InitConfig init_;
  std::int64_t classes_;
  std::unique_ptr<ClassLoss> class_loss_;
  Regression regression_;
  std::vector<std::shared_ptr<Linear>> shared_;
  std::shared_ptr<Linear> to_logits_;
  std::shared_ptr<Linear> to_deltas_;
};

}  // namespace keel::detection
