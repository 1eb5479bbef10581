#include "runtime/model/foreign_norms.h"

#include "runtime/model/statistics_ledger.h"

namespace keel {

std::vector<ForeignNorm> find_foreign_norms(const Layer& model) {
  std::vector<ForeignNorm> norms;
  for (const auto& module : model.modules(/*include_self=*/false)) {
    if (dynamic_cast<const Layer*>(module.get())) continue;
    const auto buffers = module->named_buffers(/*recurse=*/false);
    const at::Tensor* mean = buffers.find("running_mean");
    const at::Tensor* variance = buffers.find("running_var");
    const at::Tensor* updates = buffers.find("num_batches_tracked");
    if (!mean || !variance || !updates) continue;
    norms.push_back({module.get(), {*mean, *variance, *updates, 1}});
  }
  return norms;
}

ForeignUpdates::ForeignUpdates(std::span<const ForeignNorm> norms) : norms_(norms) {
  for (const auto& [module, running] : norms) {
    for (const at::Tensor& buffer : {running.mean, running.variance, running.updates}) {
      // An alias with its own version counter, since autograd has saved the buffer for backward.
      live_and_kept_.emplace_back(buffer.variable_data(), buffer.clone());
    }
  }
}

ForeignUpdates::~ForeignUpdates() {
  for (const auto& [live, kept] : live_and_kept_) live.copy_(kept);
}

void ForeignUpdates::record(StatisticsLedger& ledger) const {
  for (const auto& [module, running] : norms_) {
    if (module->is_training()) ledger.record(*module, running.mean, running.variance);
  }
}

}  // namespace keel
