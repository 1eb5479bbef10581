#include "runtime/engine/train_step.h"

#include <cmath>
#include <map>

namespace keel {
namespace {

Options wrapper_of(const Options& config) { return config.required_section("optim_wrapper"); }

// Sums in the order of the micro-batches, so that the result does not depend on the ranks.
Scalars mean_over_ranks(const Json& own, ProcessGroup& group) {
  std::map<std::int64_t, Scalars> by_number;
  for (const Json& share : group.gather(own)) {
    for (const Json& entry : share) by_number[entry[0]] = scalars_from_json(entry[1]);
  }
  Scalars means;
  for (const auto& [number, values] : by_number) {
    for (const auto& [name, value] : values) means[name] += value;
  }
  for (auto& [name, value] : means) value /= static_cast<double>(by_number.size());
  return means;
}

}  // namespace

TrainStep::TrainStep(const Options& config, const Host& host, Model& model, const Compute& compute,
                     const Scheduler::Context& schedule, double lr_scale)
    : model_(model),
      group_(host.group),
      compute_(compute),
      parameters_(model, compute),
      statistics_(model, compute),
      groups_(group_parameters(wrapper_of(config).section("paramwise_cfg"), parameters_.list(),
                               host.log)),
      optimizer_(host.registry.build<Optimizer>(wrapper_of(config).required_section("optimizer"),
                                                {parameters_.list()})),
      clip_(wrapper_of(config)),
      scaler_(wrapper_of(config), compute.dtype == c10::kHalf),
      schedule_(config, host.registry, schedule, base_rates(lr_scale)) {
  wrapper_of(config).one_of("constructor", {"DefaultOptimWrapperConstructor"});
  if (parameters_.list().empty()) config.fail("model", "has no parameters to train");
}

// One for each group, then one without any multiplier, which is only logged.
std::vector<Rates> TrainStep::base_rates(double lr_scale) const {
  Rates base = optimizer_->base_rates();
  base.lr *= lr_scale;
  std::vector<Rates> rates(groups_.size() + 1, base);
  for (std::size_t i = 0; i < groups_.size(); ++i) rates[i].lr *= groups_[i].lr_mult;
  return rates;
}

ForwardContext TrainStep::context_for(std::int64_t step, const Batch& batch) {
  return {compute_, batch.key, step, &group_, &statistics_};
}

Scalars TrainStep::compute_gradients(std::int64_t step, std::span<const Batch> batches,
                                     std::int64_t micro_batches) {
  parameters_.gradients().zero_();
  statistics_.clear();
  Json own = Json::array();
  for (const Batch& batch : batches) {
    const LossPass pass = forward_loss(model_, batch.fields, context_for(step, batch));
    (pass.total * (scaler_.scale() / static_cast<double>(micro_batches))).backward();
    own.push_back({batch.number, scalars_to_json(pass.values)});
  }
  group_.sum(parameters_.gradients());
  statistics_.reduce(group_);
  if (scaler_.enabled()) parameters_.gradients().div_(scaler_.scale());
  return mean_over_ranks(own, group_);
}

void TrainStep::commit(std::int64_t step, double gradient_norm, double lr_factor) {
  std::vector<Rates> rates = schedule_.at(step);
  for (Rates& group : rates) group.lr *= lr_factor;
  clip_.apply(parameters_, gradient_norm);
  optimizer_->step(groups_, rates);
  statistics_.commit();
  scaler_.update(/*overflowed=*/false);
}

bool TrainStep::absorb_overflow(const Scalars& values) {
  const bool overflow = scaler_.explains_overflow() && std::isfinite(values.at("loss")) &&
                        !std::isfinite(values.at("grad_norm"));
  if (overflow) scaler_.update(/*overflowed=*/true);
  return overflow;
}

Scalars TrainStep::rates(std::int64_t step, double lr_factor) {
  const std::vector<Rates>& rates = schedule_.at(step);
  Scalars logged;
  if (rates.front().lr != rates.back().lr || groups_.size() > 1) {
    logged["base_lr"] = rates.back().lr * lr_factor;
  }
  logged["lr"] = rates.front().lr * lr_factor;
  if (schedule_.changes_momentum()) logged["momentum"] = rates.front().momentum;
  if (scaler_.enabled()) logged["loss_scale"] = scaler_.scale();
  return logged;
}

void TrainStep::save(Checkpoint& checkpoint) const {
  checkpoint.parts["optimizer"] = optimizer_->save();
  checkpoint.parts["schedule"] = schedule_.save();
  if (scaler_.enabled()) checkpoint.parts["loss_scaler"] = scaler_.save();
}

void TrainStep::restore(const Checkpoint& checkpoint) {
  optimizer_->restore(checkpoint.part("optimizer"));
  schedule_.restore(checkpoint.part("schedule"));
  if (checkpoint.parts.contains("loss_scaler")) scaler_.restore(checkpoint.part("loss_scaler"));
}

}  // namespace keel
