#include "launch/membership.h"

#include <cstring>
#include <fstream>
#include <iostream>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "runtime/core/checksum.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/dist/backends.h"
#include "runtime/dist/job_secret.h"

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

// torchrun's store is open to anyone, so it holds nothing but the port of Keel's store.
constexpr const char* kPortKey = "keel/port";

c10::intrusive_ptr<c10d::Store> connect_to_agent(const Launch& launch) {
  const std::chrono::duration<double> timeout(launch.job.timeouts.join);
  try {
    return c10::make_intrusive<c10d::TCPStore>(
        launch.agent_store->host,
        c10d::TCPStoreOptions{.port = launch.agent_store->port,
                              .waitWorkers = false,
                              .timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout)});
  } catch (const c10::DistError&) {
    throw PeerError("rank {} could not reach torchrun at {}", launch.job.placement.rank,
                    launch.agent_store->text());
  }
}

// After a restart, the finder gives the previous attempt's port until rank 0 is back.
PortFinder port_from(const c10::intrusive_ptr<c10d::Store>& agent) {
  return [agent] {
    return parse_number<std::uint16_t>(agent->check({kPortKey}) ? agent->get_to_str(kPortKey) : "")
        .value_or(0);
  };
}

}  // namespace

Membership::Membership(Launch launch, Progress& progress, Log& log, Watchdog::GiveUp give_up)
    : progress_(progress) {
  Job& job = launch.job;
  const bool is_alone = job.placement.size == 1 && launch.serves_store;
  job.credentials.secret = is_alone ? make_job_secret() : find_job_secret();
  const PortFinder find_port = locate_store(launch);
  meeting_ = meet(job, find_port);
  if (find_port) job.store.port = find_port();
  set_nccl_environment(meeting_);
  progress.begin(Activity::starting, 0);
  watchdog_.emplace(job, meeting_, progress, log, std::move(give_up));
}

PortFinder Membership::locate_store(Launch& launch) {
  Endpoint& store = launch.job.store;
  const bool has_port = store.port != 0;
  if (launch.serves_store) store = server_.emplace(store, launch.job.credentials).endpoint();
  if (has_port) return {};
  if (launch.agent_store) {
    const auto agent = connect_to_agent(launch);
    if (!server_) return port_from(agent);
    agent->set(kPortKey, std::to_string(store.port));
  } else if (server_) {
    announcement_ = announce_port(launch.local_name, store.port);
  } else {
    store.port = await_port(launch.local_name, launch.job.timeouts.join);
  }
  return {};
}

ProcessGroup& Membership::connect() {
  // Gloo prints a line for each rank as it connects, and has no setting against that.
  std::cout.setstate(std::ios::failbit);
  group_.emplace(meeting_, *watchdog_, progress_);
  std::cout.clear();
  return *group_;
}

void Membership::leave() {
  progress_.begin(Activity::finishing, 0);
  group_->leave();
  watchdog_->conclude(std::nullopt);
}

}  // namespace keel
