#include "runtime/model/statistics_ledger.h"

#include <ATen/ATen.h>

#include "runtime/core/timeline.h"
#include "runtime/model/foreign_norms.h"

namespace keel {
namespace {

// Kernels may load 16 bytes at a time.
std::int64_t aligned_channels(const RunningStatistics& running) {
  return divide_up(running.mean.numel(), 4) * 4;
}

std::vector<ForeignNorm> norms_with_statistics(const Layer& model) {
  std::vector<ForeignNorm> norms;
  for (const Layer* layer : model.descendants()) {
    const auto* norm = dynamic_cast<const Norm*>(layer);
    if (const auto running = norm ? norm->running_statistics() : std::nullopt) {
      norms.push_back({norm, *running});
    }
  }
  std::ranges::copy(find_foreign_norms(model), std::back_inserter(norms));
  return norms;
}

}  // namespace

StatisticsLedger::StatisticsLedger(const Layer& model, const Compute& compute) {
  std::vector<RunningStatistics> layers;
  std::int64_t channels = 0;
  for (const auto& [module, running] : norms_with_statistics(model)) {
    if (!places_.try_emplace(module, layers.size()).second) continue;
    layers.push_back(running);
    channels += aligned_channels(running);
  }
  sums_ = at::zeros({3, channels}, at::device(compute.device).dtype(compute.weight_dtype()));
  momenta_ = sums_.new_zeros({channels});
  averages_ = sums_.new_zeros({2, channels});
  updates_ = sums_.new_zeros({channels}, at::kLong);
  const at::Tensor ones = at::ones_like(momenta_);
  const at::Tensor zeros = at::zeros_like(momenta_);

  for (std::int64_t first = 0; const RunningStatistics& running : layers) {
    const std::int64_t size = running.mean.numel();
    const auto own = [&](const at::Tensor& all) { return all.narrow(0, first, size); };
    accounts_.push_back(
        {own(ones), own(zeros), zeros.narrow(0, 0, aligned_channels(running) - size)});
    own(momenta_).fill_(running.momentum);
    running.mean.set_data(own(averages_[0]).copy_(running.mean));
    running.variance.set_data(own(averages_[1]).copy_(running.variance));
    running.updates.set_data(updates_[first].copy_(running.updates));
    first += aligned_channels(running);
  }
}

void StatisticsLedger::record(const torch::nn::Module& layer, const at::Tensor& mean,
                              const at::Tensor& variance) {
  Account& account = accounts_[places_.at(&layer)];
  account.entries.push_back({mean, variance, account.ones});
  rounds_ = std::max(rounds_, account.entries.size());
}

void StatisticsLedger::settle() {
  const at::NoGradGuard no_grad;
  for (std::size_t round = 0; round < rounds_; ++round) {
    std::vector<at::Tensor> pieces;
    for (std::size_t row = 0; row < std::tuple_size_v<Entry>; ++row) {
      for (const auto& [ones, zeros, gap, entries] : accounts_) {
        pieces.push_back(round < entries.size() ? entries[round][row] : zeros);
        if (gap.numel() > 0) pieces.push_back(gap);
      }
    }
    sums_.add_(at::cat(pieces).view_as(sums_));
  }
  discard();
}

void StatisticsLedger::discard() {
  for (Account& account : accounts_) account.entries.clear();
  rounds_ = 0;
}

void StatisticsLedger::commit(const at::Tensor& blocked) {
  if (accounts_.empty()) return;
  const at::Tensor idle = sums_[2].eq(0) | blocked;
  averages_.lerp_((sums_.narrow(0, 0, 2) / sums_[2]).masked_fill_(idle, 0),
                  momenta_.masked_fill(idle, 0));
  updates_.add_(~idle);
}

}  // namespace keel
