#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/nn/scale.h"
#include "models/tasks/detection/networks/dense/dense_head.h"
#include "models/tasks/detection/networks/tower.h"

namespace keel::detection {

/// What FCOS, ATSS and GFL share: two towers for all levels, with GroupNorm unless the config says
/// otherwise, and a learnt scale for each level's boxes.
class ScaledTowersHead : public DenseHead {
 protected:
  using DenseHead::DenseHead;

  struct Layout {
    /// The start of the output layers' names.
    std::string prefix;
    std::int64_t kernel_size = 3;
    std::optional<bool> tower_bias{};
    /// How many outputs there are for each side of a box.
    std::int64_t outputs_per_side = 1;
    /// If set, there is a third output, centerness. It says whether that comes from the regression
    /// tower, and not from the classification tower.
    std::optional<bool> centerness_on_boxes{};
  };

  /// A subclass calls this in its constructor.
  void add_layers(const Options& options, const Layout& layout);

  LevelMaps forward_level(const at::Tensor& map, std::size_t level,
                          const ForwardContext& context) const override;

 private:
  bool centerness_on_boxes_ = true;
  std::shared_ptr<Tower> class_tower_;
  std::shared_ptr<Tower> box_tower_;
  std::shared_ptr<Conv2d> classes_;
  std::shared_ptr<Conv2d> boxes_;
  std::shared_ptr<Conv2d> centerness_;
  std::vector<std::shared_ptr<Scale>> scales_;
};

}  // namespace keel::detection
