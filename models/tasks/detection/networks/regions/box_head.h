#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "models/nn/conv_module.h"
#include "models/nn/init_config.h"
#include "models/nn/linear.h"
#include "models/tasks/detection/networks/post_processor.h"
#include "models/tasks/detection/networks/regression.h"
#include "runtime/data/dataset.h"

namespace keel::detection {

/// What an RoI head passes to the heads within it.
struct RegionContext {
  const Registry& registry;
  /// The shape of one region's features.
  std::vector<std::int64_t> shape;
  const Classes& classes;
};

/// Whether a layer in `head` is taking statistics over its batch, which must then have no padding.
bool takes_batch_statistics(const Layer& head);

/// Shared2FCBBoxHead and Shared4Conv1FCBBoxHead: classifies each region, and refines its box.
class BoxHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "box head";
  using Context = RegionContext;

  struct Depths {
    std::int64_t convolutions;
    std::int64_t linear_layers;
  };
  BoxHead(const Options& options, const Context& context, Depths depths);

  struct Output {
    /// [N, R, C + 1].
    at::Tensor logits;
    /// [N, R, C, 4].
    at::Tensor deltas;
  };
  /// `regions` [N * R, ...] are the features of N images' regions, and those that are not `is_real`
  /// [N, R] only pad the batch.
  Output forward(const at::Tensor& regions, const at::Tensor& is_real,
                 const ForwardContext& context) const;

  Fields loss(const Output& output, const Targets& targets) const;
  /// A box for each class of each proposal.
  Detections detect(const Output& output, const Detections& proposals,
                    const ImageMetas& images) const;
  /// [N, R, 4]: the `boxes` as corrected for their `labels` [N, R]. Without a label, or for the
  /// background, a box is corrected for its likeliest class.
  at::Tensor refine(const Output& output, const at::Tensor& boxes, const at::Tensor& labels,
                    const ImageMetas& images) const;

  std::int64_t class_count() const { return classes_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  BoxHead(const Options& options, const Context& context, Depths depths, const Defaults& defaults);

  at::Tensor convolve(const at::Tensor& regions, const at::Tensor& is_real,
                      const ForwardContext& context) const;

  InitConfig init_;
  std::int64_t classes_;
  std::unique_ptr<ClassLoss> class_loss_;
  Regression regression_;
  std::shared_ptr<Sequential> convolutions_;
  std::vector<std::shared_ptr<Linear>> shared_;
  std::shared_ptr<Linear> to_logits_;
  std::shared_ptr<Linear> to_deltas_;
};

}  // namespace keel::detection
