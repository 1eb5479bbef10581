#pragma once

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

  /// This process's share of the machine.
  int cpus() const { return process.cpus(group.placement().cpu_sharers); }
};

}  // namespace keel
