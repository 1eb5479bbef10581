#pragma once

#include <memory>
#include <string_view>

#include "models/tasks/text_detection/networks/db_targets.h"
#include "runtime/config/registry.h"

namespace keel::text_detection {

/// A scalar loss over a batch of maps, in which only the pixels in `known` count.
class MapLoss {
 public:
  static constexpr std::string_view kKind = "map loss";
  using Context = NoContext;

  virtual ~MapLoss() = default;
  /// `wanted` has the type of `found`, and `known` is bool.
  virtual at::Tensor operator()(const at::Tensor& found, const at::Tensor& wanted,
                                const at::Tensor& known) const = 0;
};

/// DBModuleLoss.
class DbLoss {
 public:
  static constexpr std::string_view kKind = "text detection loss";
  using Context = Registry;

  DbLoss(const Options& options, const Registry& registry);

  const DbTargets& targets() const { return targets_; }
  /// The losses, given the two [N, H, W] maps of logits and a batch with the targets.
  Fields operator()(const at::Tensor& cores, const at::Tensor& thresholds,
                    const Fields& batch) const;

 private:
  DbTargets targets_;
  std::unique_ptr<MapLoss> core_loss_;
  std::unique_ptr<MapLoss> threshold_loss_;
  std::unique_ptr<MapLoss> binary_loss_;
  double core_weight_;
  double threshold_weight_;
};

void register_losses(Registry& registry);

}  // namespace keel::text_detection
