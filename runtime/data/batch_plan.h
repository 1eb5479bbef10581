#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/core/random.h"

namespace keel {

/// The global batch: `micro_batches` of `micro_batch_size` samples, whatever the number of ranks.
struct BatchShape {
  std::int64_t micro_batch_size = 1;
  std::int64_t micro_batches = 1;

  std::int64_t total() const { return micro_batch_size * micro_batches; }
};

class Dataset;

inline std::vector<std::int64_t> shuffled_order(std::int64_t size, RandomKey key) {
  return Random(key).permutation(size);
}

struct Sampling {
  /// Gives the `size` indices of one pass over the data. If it is unset, samples are taken in
  /// order.
  std::function<std::vector<std::int64_t>(std::int64_t size, RandomKey key)> order{};
  /// Leaves out an epoch's last step if it is short.
  bool drop_last = false;
  /// Fills every step, running on into the next pass over the data.
  bool infinite = false;
  /// Each sample's group, 0 or 1. Empty if there are no groups. A micro-batch takes its samples
  /// from one group, except for the leftovers at the end of a pass.
  std::vector<std::uint8_t> groups{};
};

struct PlannedSample {
  std::int64_t index;
  RandomKey key;
};

struct PlannedBatch {
  std::int64_t number;
  RandomKey key;
  std::vector<PlannedSample> samples{};
  bool is_filler = false;
  std::int64_t step = 0;
  /// If set, the samples come from this dataset in place of the loader's own.
  const Dataset* dataset = nullptr;
};

/// Which samples each step takes, and their random keys: a pure function of the step.
class BatchPlan {
 public:
  BatchPlan(std::int64_t dataset_size, BatchShape shape, Sampling sampling, RandomKey key);

  std::int64_t steps_per_epoch() const;
  std::int64_t samples_in(std::int64_t step) const;
  /// How many micro-batches `step`, from 1, has over all ranks. An epoch's last may have fewer.
  std::int64_t micro_batches_in(std::int64_t step) const;
  /// The micro-batches of `step` that fall to `rank`. With `evened`, a rank that has one fewer than
  /// another gets a filler of one sample. It caches one pass's order, so it is not const.
  std::vector<PlannedBatch> share(std::int64_t step, int rank, int ranks, bool evened = false);

 private:
  /// Positions count samples along the passes over the data, laid end to end.
  struct Positions {
    std::int64_t begin;
    std::int64_t end;
  };

  Positions positions_of(std::int64_t step) const;
  std::vector<std::int64_t> order_of(std::int64_t pass) const;
  std::int64_t index_at(std::int64_t position);

  std::int64_t dataset_size_;
  BatchShape shape_;
  Sampling sampling_;
  RandomKey key_;
  std::int64_t cached_pass_ = -1;
  std::vector<std::int64_t> order_;
};

}  // namespace keel
