#pragma once

#include <span>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

/// A module that is no Layer and that updates running statistics in its forward pass, as
/// torch::nn::BatchNorm2d does.
struct ForeignNorm {
  const torch::nn::Module* module;
  /// The momentum is 1, since the module has applied its own.
  RunningStatistics running;
};

std::vector<ForeignNorm> find_foreign_norms(const Layer& model);

/// Undoes what ForeignNorms write to their running statistics while it lives, so that a step can
/// still be undone.
class ForeignUpdates {
 public:
  explicit ForeignUpdates(std::span<const ForeignNorm> norms);
  ForeignUpdates(const ForeignUpdates&) = delete;
  ForeignUpdates& operator=(const ForeignUpdates&) = delete;
  ~ForeignUpdates();

  /// Hands the statistics that the modules have written to the ledger.
  void record(StatisticsLedger& ledger) const;

 private:
  std::span<const ForeignNorm> norms_;
  std::vector<std::pair<at::Tensor, at::Tensor>> live_and_kept_;
};

}  // namespace keel
