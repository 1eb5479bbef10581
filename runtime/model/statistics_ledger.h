#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/model/layer.h"

namespace keel {

/// Collects the batch statistics of a step's micro-batches. The running averages take one update,
/// from their mean, and only when the step is committed. Nothing here waits for the device.
class StatisticsLedger {
 public:
  StatisticsLedger(const Layer& model, const Compute& compute);

  /// The rows hold, for every channel, the sums of its means and of its variances, and how many
  /// were added. The caller zeroes it before a step, and sums it over the ranks.
  const at::Tensor& sums() const { return sums_; }

  /// `variance` is unbiased.
  void record(const torch::nn::Module& layer, const at::Tensor& mean, const at::Tensor& variance);

  /// Updates the running averages, unless the one bool in `blocked` is true.
  void commit(const at::Tensor& blocked);

 private:
  using Tensors = std::vector<at::Tensor>;
  struct Account {
    Tensors sums;
    at::Tensor ones;
  };

  std::unordered_map<const torch::nn::Module*, Account> accounts_;
  at::Tensor sums_;
  at::Tensor momenta_;
  // `commit` fills these three for all channels at once. The lists hold each layer's part of them.
  at::Tensor targets_;
  at::Tensor weights_;
  at::Tensor increments_;
  Tensors averages_, average_targets_, average_weights_;
  Tensors counters_, counter_increments_;
};

}  // namespace keel
