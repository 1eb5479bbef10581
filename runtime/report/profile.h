#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/table.h"

namespace keel {

/// An operator or a `TraceSpan`, in seconds from the start of the profile.
struct TimedEvent {
  std::string name;
  /// Events of one thread nest.
  std::uint64_t thread;
  double start;
  double end;
};

/// The `count` names that took the longest, without the time of the events inside them.
Table busiest_events(std::vector<TimedEvent> events, std::int64_t steps, std::size_t count);

/// How one rank spent the profiled steps.
struct TimeSpent {
  double total;
  double data;
  double communication;
};

/// Whether data, communication or compute limits the job, with the figures and what to try.
std::string name_the_limit(std::span<const TimeSpent> ranks);

}  // namespace keel
