#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "runtime/data/batch_plan.h"
#include "runtime/data/dataset.h"

namespace keel {

struct LoaderSettings {
  /// The number of loader threads. With 0, `next` does the loading itself.
  int threads = 0;
  /// How far the threads work ahead: they wait at whichever limit comes first.
  std::int64_t steps_ahead = 2;
  std::size_t bytes_ahead = 1U << 30U;
  /// Whether another sample, chosen by the bad one's key, stands in for one that fails to load.
  bool replace_bad_samples = false;
  /// A last step for each sample, which may fail or reject it as a transform may.
  std::function<void(Sample&)> finish{};
};

/// Loads and collates the steps `first` to `last`. What it returns, errors included, does not
/// depend on its settings for threads and prefetching.
class Loader {
 public:
  using Plan = std::function<std::vector<PlannedBatch>(std::int64_t step)>;
  using Collate = std::function<Fields(std::span<const Sample>, const PlannedBatch&)>;

  Loader(const Dataset& dataset, Plan plan, Collate collate, std::int64_t first, std::int64_t last,
         const LoaderSettings& settings);

  /// This rank's micro-batches of the next step.
  std::vector<Batch> next();

 private:
  struct Slot {
    std::vector<BadSample> replaced;
    std::exception_ptr error;
  };
  struct Job {
    PlannedBatch plan;
    std::vector<Sample> samples{};
    std::vector<Slot> slots{};
    std::size_t claimed = 0;
    std::size_t loaded = 0;
    std::size_t bytes = 0;
    bool done = false;
    Batch batch{};
    std::exception_ptr error{};
  };

  void work(const std::stop_token& stop);
  /// A job with a sample that may be loaded now, or null. Needs the lock.
  Job* find_job();
  /// Loads that sample, and collates after the job's last. Releases the lock meanwhile.
  void advance(Job& job, std::unique_lock<std::mutex>& lock);
  Sample load(const Dataset& dataset, PlannedSample planned,
              std::vector<BadSample>& replaced) const;
  void collate(Job& job) const;

  const Dataset& dataset_;
  Plan plan_;
  Collate collate_;
  LoaderSettings settings_;
  std::int64_t next_step_;
  std::int64_t last_step_;

  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::condition_variable has_batch_;
  std::deque<std::vector<Job>> steps_;
  std::size_t bytes_ = 0;
  std::vector<std::jthread> threads_;  // Last, so that they end before what they use.
};

}  // namespace keel
