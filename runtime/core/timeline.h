#pragma once

#include <cstdint>

namespace keel {

inline std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// How long a run is, and how its steps fall into epochs. A position in the run is the number of
/// steps done, so the first step takes it from 0 to 1 and is called step 1.
struct Timeline {
  bool by_epoch = true;
  std::int64_t max_steps = 0;
  /// The steps in one pass over the data, in an epoch-based or an iteration-based loop.
  std::int64_t steps_per_epoch = 1;
  /// `accumulative_counts`. A config counts MMEngine's iterations, which are micro-batches.
  std::int64_t iterations_per_step = 1;

  std::int64_t max_epochs() const { return divide_up(max_steps, steps_per_epoch); }
  /// The epoch, from 1, that `step` belongs to.
  std::int64_t epoch_of(std::int64_t step) const { return divide_up(step, steps_per_epoch); }
  bool ends_epoch(std::int64_t step) const { return step % steps_per_epoch == 0; }
  std::int64_t steps_in(std::int64_t iterations) const {
    return divide_up(iterations, iterations_per_step);
  }
};

}  // namespace keel
