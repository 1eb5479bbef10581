#pragma once

#include "runtime/dist/network.h"
#include "runtime/dist/process_group.h"

namespace keel {

/// In seconds.
struct Timeouts {
  /// For all ranks to arrive.
  double join = 600;
  /// Without a heartbeat, before a rank counts as lost.
  double heartbeat = 60;
  /// With heartbeats but no progress on any rank, before the job counts as stuck.
  double stall = 1800;

  double beat_interval() const { return std::min(0.5, heartbeat / 10); }
};

/// What a launcher tells a process.
struct Job {
  Placement placement{};
  /// Where the ranks meet: a c10d TCPStore on rank 0's machine.
  Endpoint store{};
  Timeouts timeouts{};
};

}  // namespace keel
