#include "launch/membership.h"

#include <cstring>
#include <fstream>
#include <iostream>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/core/checksum.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// A port is announced as the name of an abstract socket. The kernel lists those, and removes one
// when its process ends, so an announcement is never stale.
std::string announcement_prefix(const std::string& job_name) {
  return fmt::format("keel/{}/{:016x}/", getuid(), hash_bytes(job_name));
}

Descriptor announce_port(const std::string& job_name, std::uint16_t port) {
  const std::string name = announcement_prefix(job_name) + std::to_string(port);
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  name.copy(&address.sun_path[1], name.size());
  Descriptor marker(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(marker.number(), reinterpret_cast<sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + 1 + name.size()) != 0) {
    throw ResourceError("cannot announce the job's port: {}\nGive one with --master-port.",
                        std::strerror(errno));
  }
  return marker;
}

std::uint16_t await_port(const std::string& job_name, double seconds) {
  const std::string prefix = "@" + announcement_prefix(job_name);
  for (const Stopwatch clock; clock.seconds() < seconds;) {
    std::ifstream sockets("/proc/net/unix");
    for (std::string word; sockets >> word;) {
      if (!word.starts_with(prefix)) continue;
      if (const auto port = parse_number<std::uint16_t>(word.substr(prefix.size()))) return *port;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  throw PeerError(
      "rank 0 did not start on this machine within {} s\n"
      "If each rank has a container of its own, give them a --master-port.",
      seconds);
}

}  // namespace

Membership::Membership(Launch launch, Progress& progress, Log& log, Watchdog::GiveUp give_up)
    : progress_(progress) {
  locate_store(launch);
  job_ = launch.job;
  meeting_ = meet(job_);
  progress.begin(Activity::starting, 0);
  watchdog_.emplace(job_, meeting_, progress, log, std::move(give_up));
}

void Membership::locate_store(Launch& launch) {
  Endpoint& store = launch.job.store;
  if (launch.serves_store) {
    server_.emplace(store);
    if (store.port == 0) announcement_ = announce_port(launch.job_name, server_->endpoint().port);
    store = server_->endpoint();
  } else if (store.port == 0) {
    store.port = await_port(launch.job_name, launch.job.timeouts.join);
  }
}

ProcessGroup& Membership::connect() {
  // Gloo prints a line for each rank as it connects, and has no setting against that.
  std::cout.setstate(std::ios::failbit);
  group_.emplace(job_, meeting_, *watchdog_, progress_);
  std::cout.clear();
  return *group_;
}

void Membership::leave() {
  progress_.begin(Activity::finishing, 0);
  group_->leave();
  watchdog_->conclude(std::nullopt);
}

}  // namespace keel
