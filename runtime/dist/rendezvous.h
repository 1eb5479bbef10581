#pragma once

#include <string>
#include <vector>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "runtime/dist/job.h"

namespace keel {

/// Serves a job's store while it lives. It trusts whoever can reach it.
class StoreServer {
 public:
  explicit StoreServer(const Endpoint& endpoint);

  /// With the port that it took.
  const Endpoint& endpoint() const { return endpoint_; }

 private:
  Endpoint endpoint_;
  c10::intrusive_ptr<c10d::Store> store_;
};

/// What the ranks know once all have arrived.
struct Meeting {
  /// Its keys are those of this attempt alone. Each rank has a connection for its backends and one
  /// for its heartbeats, since a blocking call holds a connection.
  c10::intrusive_ptr<c10d::Store> store;
  c10::intrusive_ptr<c10d::Store> heartbeat_store;
  Placement placement;
  /// The address at which the others can reach this rank.
  std::string address;
  /// By rank.
  std::vector<std::string> hosts;
};

/// Waits for every rank. One store serves all the attempts of a job: rank 0 opens a new one each
/// time it starts, and the others take the first that has no rank of their number yet. Throws
/// PeerError, naming who is missing, after the job's timeout.
Meeting meet(const Job& job);

}  // namespace keel
