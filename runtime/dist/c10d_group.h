#pragma once

#include <cstdint>
#include <memory>

#include "runtime/dist/process_group.h"

namespace keel {

/// The place where the processes of a job on this machine find each other. It listens on a free
/// loopback port while it lives.
class LocalRendezvous {
 public:
  LocalRendezvous();
  LocalRendezvous(const LocalRendezvous&) = delete;
  LocalRendezvous& operator=(const LocalRendezvous&) = delete;
  ~LocalRendezvous();

  std::uint16_t port() const;

 private:
  struct Server;
  std::unique_ptr<Server> server_;
};

/// Joins a job on c10d's Gloo backend, over loopback. It returns once every rank has joined.
std::unique_ptr<ProcessGroup> join_local_group(const Placement& placement, std::uint16_t port);

}  // namespace keel
