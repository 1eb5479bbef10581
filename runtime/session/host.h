#pragma once

#include <stop_token>

#include "runtime/config/registry.h"
#include "runtime/core/log.h"
#include "runtime/device/process.h"
#include "runtime/dist/process_group.h"
#include "runtime/dist/progress.h"

namespace keel {

/// What the program around a run lends to it.
struct Host {
  const Registry& registry;
  Process& process;
  ProcessGroup& group;
  Log& log;
  Progress& progress;
  std::stop_token stop{};

  /// The value of `stop_signal` when the host program asks for a stop, through `stop`.
  static constexpr int kStopRequested = 1 << 10;
  /// The signal that asks this rank to stop, or 0.
  int stop_signal() const {
    return stop.stop_requested() ? kStopRequested : Process::stop_signal();
  }

  /// This process's share of the machine.
  int cpus() const { return process.cpus(group.placement().cpu_sharers); }
};

}  // namespace keel
