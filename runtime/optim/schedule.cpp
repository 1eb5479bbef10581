#include "runtime/optim/schedule.h"

#include <algorithm>

namespace keel {

Schedule::Schedule(const Options& config, const Registry& registry,
                   const Scheduler::Context& context, std::vector<Rates> base)
    : timeline_(context.timeline), base_(std::move(base)) {
  std::vector<Rates> seen = base_;
  for (const Options& options : config.one_or_many_sections("param_scheduler")) {
    const auto& scheduler = schedulers_.emplace_back(registry.build<Scheduler>(options, context));
    const auto target = scheduler->target();
    if (target == &Rates::momentum && base_.front().momentum == 0) {
      options.fail({}, "schedules the momentum, and the optimizer has none");
    }
    for (Rates& rates : seen) rates.*target = scheduler->rebase(rates.*target);
    bases_.push_back(seen);
  }
}

const std::vector<Rates>& Schedule::at(std::int64_t step) {
  if (step_ == 0 || step < step_) start();
  while (step_ < step) {
    if (step_ > 0) finish_step();
    for (std::int64_t i = 1; i < timeline_.iterations_per_step; ++i) {
      tick(/*epoch_clock=*/false, step_ * timeline_.iterations_per_step + i);
    }
    ++step_;
  }
  return rates_;
}

void Schedule::record(std::int64_t step, const Scalars& metrics) {
  Scalars monitored;
  for (const auto& scheduler : schedulers_) {
    if (const auto name = scheduler->monitor()) monitored[*name] = metrics.at(*name);
  }
  if (!monitored.empty()) validations_.push_back({step, std::move(monitored)});
}

bool Schedule::changes_momentum() const {
  return std::ranges::any_of(schedulers_,
                             [](const auto& item) { return item->target() == &Rates::momentum; });
}

State Schedule::save() const {
  Json history = Json::array();
  for (const auto& [step, metrics] : validations_) {
    history.push_back({{"step", step}, {"metrics", scalars_to_json(metrics)}});
  }
  State state{{{"validations", history}}};
  if (lowered_.step > 0)
    state.values["lowered"] = {{"step", lowered_.step}, {"factor", lowered_.factor}};
  return state;
}

void Schedule::restore(const State& state) {
  validations_.clear();
  for (const Json& entry : state.values.at("validations")) {
    validations_.push_back({entry.at("step"), scalars_from_json(entry.at("metrics"))});
  }
  const Json lowered = state.values.value("lowered", Json());
  lowered_ = lowered.is_null() ? Lowering{} : Lowering{lowered.at("step"), lowered.at("factor")};
  step_ = 0;
}

void Schedule::start() {
  rates_ = base_;
  step_ = 0;
  validations_seen_ = 0;
  for (std::size_t i = 0; i < schedulers_.size(); ++i) apply(i, 0);
}

void Schedule::tick(bool epoch_clock, std::int64_t clock) {
  for (std::size_t i = 0; i < schedulers_.size(); ++i) {
    if (schedulers_[i]->by_epoch() == epoch_clock) apply(i, clock);
  }
}

void Schedule::apply(std::size_t scheduler, std::int64_t clock) {
  const Scheduler& rule = *schedulers_[scheduler];
  if (!rule.is_active(clock)) return;
  for (std::size_t group = 0; group < rates_.size(); ++group) {
    double& value = rates_[group].*rule.target();
    value = rule.advance(clock - rule.begin(), value, bases_[scheduler][group].*rule.target());
  }
}

// MMEngine's order after a step: iteration schedulers, then epoch ones, then those that monitor.
void Schedule::finish_step() {
  tick(/*epoch_clock=*/false, step_ * timeline_.iterations_per_step);
  if (timeline_.by_epoch && timeline_.ends_epoch(step_)) {
    tick(/*epoch_clock=*/true, timeline_.epoch_of(step_));
  }
  if (step_ == lowered_.step) {
    for (Rates& rates : rates_) rates.lr *= lowered_.factor;
  }
  while (validations_seen_ < validations_.size() && validations_[validations_seen_].step <= step_) {
    const auto history = std::span(validations_).first(++validations_seen_);
    for (const auto& scheduler : schedulers_) {
      for (Rates& rates : rates_) {
        rates.*scheduler->target() = scheduler->react(history, rates.*scheduler->target());
      }
    }
  }
}

}  // namespace keel
