#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

/// Collects the batch statistics of a step's micro-batches. The running averages take one update,
/// from their mean, and only when the step is committed. Nothing here waits for the device.
class StatisticsLedger {
 public:
  /// It moves the layers' running statistics into tensors of its own, of which they become views.
  StatisticsLedger(const Layer& model, const Compute& compute);

  /// The rows hold, for every channel, the sums of its means and of its variances, and how many
  /// were added. The caller zeroes it before a step, and sums it over the ranks.
  const at::Tensor& sums() const { return sums_; }

  /// `variance` is unbiased. `mean` and `variance` must not change until the pass is settled or
  /// discarded.
  void record(const torch::nn::Module& layer, const at::Tensor& mean, const at::Tensor& variance);
  /// Adds what a pass has recorded to the sums, for all layers at once.
  void settle();
  void discard();

  /// Updates the running averages, unless the one bool in `blocked` is true.
  void commit(const at::Tensor& blocked);

 private:
  /// A layer's part of the rows of `sums`.
  using Entry = std::array<at::Tensor, 3>;
  struct Account {
    at::Tensor ones;
    at::Tensor zeros;
    /// The zeros that fill the gap to the next layer.
    at::Tensor gap;
    std::vector<Entry> entries{};
  };

  std::vector<Account> accounts_;
  std::unordered_map<const torch::nn::Module*, std::size_t> places_;
  /// The most entries in any account: a layer may run several times in a pass.
  std::size_t rounds_ = 0;
  at::Tensor sums_;
  at::Tensor momenta_;
  /// The running means and variances, and at each layer's first channel its count of updates.
  at::Tensor averages_;
  at::Tensor updates_;
};

}  // namespace keel
