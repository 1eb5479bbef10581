#pragma once

#include <cstdint>
#include <unordered_map>

#include "runtime/model/layer.h"

namespace keel {

/// Collects the batch statistics of a step's micro-batches. The running averages take one update,
/// from their mean, and only when the step is committed.
class StatisticsLedger {
 public:
  StatisticsLedger(const Layer& model, const Compute& compute);

  void clear();
  /// `variance` is unbiased.
  void record(const Norm& layer, const at::Tensor& mean, const at::Tensor& variance);
  void reduce(ProcessGroup& group);
  bool is_finite() const;
  void commit();

 private:
  struct Account {
    RunningStatistics running;
    at::Tensor mean_sum;
    at::Tensor variance_sum;
    std::int64_t number;
  };

  std::unordered_map<const Norm*, Account> accounts_;
  at::Tensor sums_;
  at::Tensor counts_;  // On the host, one for each account.
};

}  // namespace keel
