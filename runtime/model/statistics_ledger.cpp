#include "runtime/model/statistics_ledger.h"

namespace keel {

StatisticsLedger::StatisticsLedger(const Layer& model, const Compute& compute) {
  std::vector<std::pair<const Norm*, RunningStatistics>> layers;
  std::vector<std::int64_t> sizes;
  for (const Layer* layer : model.descendants()) {
    const auto* norm = dynamic_cast<const Norm*>(layer);
    if (const auto running = norm ? norm->running_statistics() : std::nullopt) {
      layers.emplace_back(norm, *running);
      sizes.push_back(running->mean.numel());
    }
  }
  sums_ = at::zeros({2, c10::sum_integers(sizes)},
                    at::device(compute.device).dtype(compute.weight_dtype()));
  counts_ = at::zeros({std::ssize(layers)}, at::kLong);
  const auto columns = sums_.split_with_sizes(sizes, 1);
  for (std::int64_t i = 0; const auto& [norm, running] : layers) {
    accounts_.emplace(norm, Account{running, columns[i][0], columns[i][1], i});
    ++i;
  }
}

void StatisticsLedger::clear() {
  sums_.zero_();
  counts_.zero_();
}

void StatisticsLedger::record(const Norm& layer, const at::Tensor& mean,
                              const at::Tensor& variance) {
  const Account& account = accounts_.at(&layer);
  account.mean_sum.add_(mean);
  account.variance_sum.add_(variance);
  ++counts_.data_ptr<std::int64_t>()[account.number];
}

void StatisticsLedger::reduce(ProcessGroup& group) {
  group.sum(sums_);
  group.sum(counts_);
}

bool StatisticsLedger::is_finite() const { return keel::is_finite(sums_); }

void StatisticsLedger::commit() {
  for (const auto& [layer, account] : accounts_) {
    const std::int64_t count = counts_.const_data_ptr<std::int64_t>()[account.number];
    if (count == 0) continue;
    const RunningStatistics& running = account.running;
    running.mean.lerp_(account.mean_sum / count, running.momentum);
    running.variance.lerp_(account.variance_sum / count, running.momentum);
    running.updates.add_(1);
  }
}

}  // namespace keel
