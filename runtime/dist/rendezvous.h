#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/dist/store_client.h"

namespace keel {

/// What the ranks know once all have arrived.
struct Meeting {
  /// The store, with only this attempt's keys. Each rank has one connection for its backends and
  /// one for its heartbeats, since a blocking call holds a connection.
  StoreClient::Pointer store;
  StoreClient::Pointer heartbeat_store;
  Placement placement;
  /// The address at which the others can reach this rank.
  std::string address;
  /// Each rank's machine.
  std::vector<std::string> hosts;
};

/// The key under which a rank's heartbeats are.
std::string beat_key(int rank);

/// Gives the store's port as it is now, or 0 if it has none yet.
using PortFinder = std::function<std::uint16_t()>;

/// Waits for every rank. One store serves all the attempts of a job: rank 0 opens a new attempt
/// each time it starts, and each other rank joins the first attempt that has no rank of its number
/// yet. Throws PeerError, naming who is missing, after the job's timeout.
Meeting meet(const Job& job, const PortFinder& find_port = {});

}  // namespace keel
