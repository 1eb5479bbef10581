#include "runtime/model/statistics_ledger.h"

#include <ATen/ATen.h>

#include "runtime/model/foreign_norms.h"

namespace keel {

StatisticsLedger::StatisticsLedger(const Layer& model, const Compute& compute) {
  std::vector<std::pair<const torch::nn::Module*, RunningStatistics>> layers;
  std::int64_t channels = 0;
  for (const Layer* layer : model.descendants()) {
    const auto* norm = dynamic_cast<const Norm*>(layer);
    if (const auto running = norm ? norm->running_statistics() : std::nullopt) {
      layers.emplace_back(norm, *running);
      channels += running->mean.numel();
    }
  }
  for (const auto& [module, running] : find_foreign_norms(model)) {
    layers.emplace_back(module, running);
    channels += running.mean.numel();
  }
  sums_ = at::zeros({3, channels}, at::device(compute.device).dtype(compute.weight_dtype()));
  momenta_ = sums_.new_zeros({channels});
  targets_ = sums_.new_zeros({2, channels});
  weights_ = sums_.new_zeros({channels});
  increments_ = sums_.new_zeros({channels}, at::kLong);
  const at::Tensor ones = at::ones_like(momenta_);

  for (std::int64_t first = 0; const auto& [norm, running] : layers) {
    const auto own = [&, size = running.mean.numel()](const at::Tensor& all) {
      return all.narrow(-1, first, size);
    };
    accounts_.emplace(norm, Account{own(sums_).unbind(), own(ones)});
    own(momenta_).fill_(running.momentum);
    averages_.insert(averages_.end(), {running.mean, running.variance});
    average_targets_.insert(average_targets_.end(), {own(targets_[0]), own(targets_[1])});
    average_weights_.insert(average_weights_.end(), 2, own(weights_));
    counters_.push_back(running.updates);
    counter_increments_.push_back(increments_[first]);
    first += running.mean.numel();
  }
}

void StatisticsLedger::record(const torch::nn::Module& layer, const at::Tensor& mean,
                              const at::Tensor& variance) {
  const Account& account = accounts_.at(&layer);
  at::_foreach_add_(account.sums, {mean, variance, account.ones});
}

void StatisticsLedger::commit(const at::Tensor& blocked) {
  if (accounts_.empty()) return;
  const at::Tensor idle = sums_[2].eq(0) | blocked;
  targets_.copy_(sums_.narrow(0, 0, 2) / sums_[2]).masked_fill_(idle, 0);
  weights_.copy_(momenta_).masked_fill_(idle, 0);
  increments_.copy_(~idle);
  at::_foreach_lerp_(averages_, average_targets_, average_weights_);
  at::_foreach_add_(counters_, counter_increments_);
}

}  // namespace keel
