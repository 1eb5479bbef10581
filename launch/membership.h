#pragma once

#include <optional>

#include "launch/launchers.h"
#include "runtime/dist/c10d_group.h"
#include "runtime/dist/store_server.h"

namespace keel {

/// This process's part in a distributed job, from joining to leaving.
class Membership {
 public:
  /// Returns once every rank has arrived.
  Membership(Launch launch, Progress& progress, Log& log, Watchdog::GiveUp give_up);

  /// Connects to the other ranks.
  ProcessGroup& connect();

  /// Waits for the others to finish too, so that the whole job ends with one status.
  void leave();

  /// Tells the other ranks why this rank ends. They may be blocked in calls that cannot be
  /// interrupted, and so may this rank's threads, so the process must then exit without destroying
  /// this object.
  void abandon(const Error& error) { watchdog_->conclude(error); }

 private:
  /// Serves the store if that falls to this process. If the store's port is not known, returns a
  /// function that finds it.
  PortFinder locate_store(Launch& launch);

  Progress& progress_;
  std::optional<StoreServer> server_;
  Descriptor announcement_;
  Meeting meeting_;
  std::optional<Watchdog> watchdog_;
  std::optional<C10dGroup> group_;
};

}  // namespace keel
