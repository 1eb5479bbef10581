#pragma once

#include <memory>

#include "models/tasks/detection/networks/dense/scaled_towers.h"

namespace keel::detection {

/// What FCOS and ATSS share: a third output, centerness, which says how near a prior is to the
/// centre of its object.
class CenternessHead : public ScaledTowersHead {
 protected:
  CenternessHead(const Options& options, const Context& context, const Defaults& defaults,
                 std::string_view init, FixedParts fixed = {});

  /// [N, S]: the centerness that each candidate should predict, and 0 if it has no object.
  static at::Tensor wanted_centerness(const Output& output, const Targets& targets);
  at::Tensor centerness_loss(const Output& output, const Targets& targets, const at::Tensor& wanted,
                             const at::Tensor& count) const;

 private:
  std::unique_ptr<ScoreLoss> centerness_loss_;
};

}  // namespace keel::detection
