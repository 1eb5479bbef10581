#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "runtime/core/stopwatch.h"

namespace keel {

enum class Activity : std::uint8_t {
  joining,
  starting,
  loading,
  computing,
  running_hooks,
  evaluating,
  saving,
  finishing,
  /// Between two steps that a host program drives.
  idle
};

/// What this rank is doing. The run writes it, and the threads that watch the run read it.
struct Progress {
  void begin(Activity next, std::int64_t at_step) {
    seconds[static_cast<std::size_t>(activity.load())] += clock.seconds();
    clock.restart();
    activity = next;
    step = at_step;
    ++changes;
  }

  /// "loading data at step 12".
  std::string text() const;
  /// The time spent in that activity so far. Only for the thread that calls `begin`.
  double seconds_in(Activity kind) const {
    return seconds[static_cast<std::size_t>(kind)] + (kind == activity ? clock.seconds() : 0);
  }

  std::atomic<Activity> activity = Activity::joining;
  std::atomic<std::int64_t> step = 0;
  /// Grows whenever the rank makes progress.
  std::atomic<std::int64_t> changes = 0;
  /// How many collectives it has started, and whether it is waiting for one.
  std::atomic<std::int64_t> collectives = 0;
  std::atomic<bool> waiting = false;

  std::array<double, static_cast<std::size_t>(Activity::idle) + 1> seconds{};
  Stopwatch clock;
};

}  // namespace keel
