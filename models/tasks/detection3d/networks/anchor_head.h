#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/losses/head_losses.h"
#include "models/losses/matching_rules.h"
#include "models/nn/conv2d.h"
#include "models/nn/init_config.h"
#include "models/ops/boxes/matching_kernel.h"
#include "models/tasks/detection3d/networks/anchors.h"
#include "models/tasks/detection3d/networks/cloud.h"
#include "runtime/data/dataset.h"
#include "runtime/model/model.h"

namespace keel::detection3d {

/// Max3DIoUAssigner: thresholds on the bird's-eye-view IoU of the axis-aligned rectangles nearest
/// to the boxes.
struct CuboidAssigner {
  static constexpr std::string_view kKind = "3D assigner";
  using Context = NoContext;

  explicit CuboidAssigner(const Options& options)
      : rules(read_matching_rules(options, "BboxOverlapsNearest3D")) {}

  MatchingRules rules;
};

/// Anchor3DHead: predicts a class, a box and a direction (which end is the front) for every anchor.
class Anchor3dHead final : public Layer {
 public:
  static constexpr std::string_view kKind = "3D head";
  struct Context {
    const Registry& registry;
    std::int64_t in_channels;
    const Classes& classes;
    Options train_cfg;
    Options test_cfg;
  };

  Anchor3dHead(const Options& options, const Context& context);

  Fields raw_outputs(const at::Tensor& map, const ForwardContext& context) const;
  Fields loss(const at::Tensor& map, const Objects& objects, const ForwardContext& context) const;
  Fields predict(const at::Tensor& map, const ForwardContext& context) const;

  void check_data(const Dataset& dataset, const DataCheck& check) const;

  std::int64_t class_count() const { return classes_; }
  void initialize(const InitContext& context) override { init_.apply(*this, context); }

 private:
  /// [N, A, ...], in the precision of weights. `directions` is undefined without a direction
  /// classifier.
  struct Output {
    at::Tensor logits;
    at::Tensor codes;
    at::Tensor directions;
  };

  /// The head's `test_cfg`.
  struct TopCandidates {
    explicit TopCandidates(const Options& options);

    std::int64_t before_nms;
    std::int64_t most;
    double score_above;
    double overlap_limit;
    bool rotates;
  };

  void read_train_cfg(const Options& options, const Context& context);
  Output forward(const at::Tensor& map, const ForwardContext& context) const;
  /// [N, A]: the object of each anchor, or one of matching_kernel.h's constants.
  at::Tensor match(const at::Tensor& anchors, const Objects& objects) const;
  at::Tensor box_loss(const at::Tensor& found, const at::Tensor& wanted,
                      const at::Tensor& is_object, const at::Tensor& count) const;

  InitConfig init_;
  std::int64_t classes_;
  std::unique_ptr<AnchorGrid> anchors_;
  TopCandidates top_;
  bool compares_sines_;
  /// The heading at which the first of the two directions starts, and how many periods before it
  /// angles are wrapped.
  double direction_start_;
  double direction_wrap_;
  /// The matching rules: one entry for all anchors, or one for each size.
  std::vector<MatchingRules> rules_;
  bool size_is_class_ = false;
  double object_weight_ = 1;
  at::Tensor code_weights_;
  std::unique_ptr<ClassLoss> class_loss_;
  std::unique_ptr<BoxLoss> box_loss_;
  std::unique_ptr<ClassLoss> direction_loss_;
  std::shared_ptr<Conv2d> class_conv_;
  std::shared_ptr<Conv2d> box_conv_;
  std::shared_ptr<Conv2d> direction_conv_;
};

}  // namespace keel::detection3d
