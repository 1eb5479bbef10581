#pragma once

#include <cstdint>
#include <map>

#include "runtime/config/options.h"
#include "runtime/core/timeline.h"

namespace keel {

/// The `train_cfg` section: how long to train, and when to validate.
class TrainLoop {
 public:
  TrainLoop(const Options& options, std::int64_t steps_per_epoch, std::int64_t iterations_per_step);

  const Timeline& timeline() const { return timeline_; }
  bool validates_after(std::int64_t step) const;

 private:
  Timeline timeline_;
  /// `val_begin_` and `val_interval_from_` count epochs, or MMEngine's iterations.
  std::int64_t val_begin_;
  std::map<std::int64_t, std::int64_t> val_interval_from_;
};

}  // namespace keel
