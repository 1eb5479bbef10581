#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/core/state.h"
#include "runtime/optim/scheduler.h"

namespace keel {

/// The `param_scheduler` section: each parameter group's rates as a function of the step and of
/// the validations before it. It replays the schedulers from the start whenever it has to go back,
/// so it has no position to save.
class Schedule {
 public:
  Schedule(const Options& config, const Registry& registry, const Scheduler::Context& context,
           std::vector<Rates> base);

  /// The rates that `step`, from 1, is taken with. Under accumulation, they are MMEngine's at the
  /// last micro-batch of the step.
  const std::vector<Rates>& at(std::int64_t step);
  /// Records a validation after `step`. Call it before `at` is asked about later steps.
  void record(std::int64_t step, const Scalars& metrics);
  bool changes_momentum() const;

  State save() const;
  void restore(const State& state);

 private:
  /// What plateaus had done to the learning rate by `step`, in a run that began in Python.
  struct Lowering {
    std::int64_t step = 0;
    double factor = 1;
  };

  void start();
  void tick(bool epoch_clock, std::int64_t clock);
  void apply(std::size_t scheduler, std::int64_t clock);
  void finish_step();

  Timeline timeline_;
  std::vector<std::unique_ptr<Scheduler>> schedulers_;
  std::vector<Rates> base_;
  std::vector<Validation> validations_;
  Lowering lowered_;

  std::vector<std::vector<Rates>> bases_;  // The starting rates as each scheduler sees them.
  std::vector<Rates> rates_;
  std::int64_t step_ = 0;
  std::size_t validations_seen_ = 0;
};

}  // namespace keel
