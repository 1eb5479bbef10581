#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace keel {

enum class Activity : std::uint8_t {
  joining,
  starting,
  loading,
  computing,
  running_hooks,
  evaluating,
  saving,
  finishing
};

/// What this rank is doing. The run writes it, and the threads that watch the run read it.
struct Progress {
  void begin(Activity next, std::int64_t at_step) {
    activity = next;
    step = at_step;
    ++changes;
  }

  /// "loading data at step 12".
  std::string text() const;

  std::atomic<Activity> activity = Activity::joining;
  std::atomic<std::int64_t> step = 0;
  /// Grows whenever the rank gets anywhere.
  std::atomic<std::int64_t> changes = 0;
  /// How many collectives it has started, and whether it is waiting for one.
  std::atomic<std::int64_t> collectives = 0;
  std::atomic<bool> waiting = false;
};

}  // namespace keel
