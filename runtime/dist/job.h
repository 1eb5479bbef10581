#pragma once

#include <string>

#include "runtime/dist/network.h"
#include "runtime/dist/process_group.h"

namespace keel {

/// A job's time limits, in seconds.
struct Timeouts {
  /// How long to wait for all ranks to arrive.
  double join = 600;
  /// How long a rank may go without a heartbeat before it counts as lost.
  double heartbeat = 60;
  /// How long all ranks may go with heartbeats but no progress before the job counts as stuck.
  double stall = 1800;

  double beat_interval() const { return std::min(0.5, heartbeat / 10); }
};

/// What a process must know to be let into a job. Neither part is ever sent.
struct Credentials {
  std::string secret{};
  /// Tells apart the jobs of one user, where the launcher names them.
  std::string job_name{};
};

/// What a launcher tells a process.
struct Job {
  Placement placement{};
  /// Where the ranks meet, on rank 0's machine.
  Endpoint store{};
  Timeouts timeouts{};
  Credentials credentials{};
};

}  // namespace keel
