#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/nn/scale.h"
#include "models/tasks/detection/networks/dense_head.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {

/// What FCOS and ATSS share: two towers, a learnt scale for each level's boxes, and a third output,
/// centerness, which says how near a prior is to the centre of its object.
class CenternessHead : public DenseHead {
 protected:
  using DenseHead::DenseHead;

  struct Layout {
    /// The start of the three output layers' names.
    std::string prefix;
    std::int64_t kernel_size = 3;
    std::optional<bool> tower_bias{};
    /// Whether centerness comes from the regression tower, and not from the classification tower.
    bool centerness_on_boxes = true;
  };

  /// A subclass calls this in its constructor.
  void add_layers(const Options& options, const Registry& registry, const Layout& layout);

  LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                          const ForwardContext& context) const override;

  /// [N, S]: the centerness that each candidate should predict, and 0 if it has no object.
  static at::Tensor wanted_centerness(const Output& output, const Targets& targets);
  at::Tensor centerness_loss(const Output& output, const Targets& targets, const at::Tensor& wanted,
                             const at::Tensor& count) const;

 private:
  std::unique_ptr<ScoreLoss> centerness_loss_;
  bool centerness_on_boxes_ = true;
  std::shared_ptr<Tower> class_tower_;
  std::shared_ptr<Tower> box_tower_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
  std::shared_ptr<Conv2d> centerness_;
  std::vector<std::shared_ptr<Scale>> scales_;
};

}  // namespace keel::detection
