#include "runtime/dist/c10d_group.h"

#ifndef USE_C10D_GLOO
#define USE_C10D_GLOO
#endif
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "runtime/core/text.h"
#include "runtime/core/trace.h"
#include "runtime/dist/nccl.h"

namespace keel {
namespace {

// The watchdog decides how long is too long, so Gloo's own limit is out of the way.
constexpr std::chrono::days kGlooTimeout{7};
constexpr std::chrono::milliseconds kCheckInterval{200};

auto gloo_options(const std::string& address) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(kGlooTimeout);
  const char* interfaces = std::getenv("GLOO_SOCKET_IFNAME");
  if (!interfaces || *interfaces == '\0') {
    options->devices.push_back(Gloo::createDeviceForHostname(address));
    return options;
  }
  for (const std::string_view name : split(interfaces, ',')) {
    try {
      options->devices.push_back(Gloo::createDeviceForInterface(std::string(name)));
    } catch (const std::exception&) {
      throw InputError("GLOO_SOCKET_IFNAME names '{}', which has no address on {}", name,
                       host_name());
    }
  }
  return options;
}

}  // namespace

C10dGroup::Work C10dGroup::start(const std::function<Work()>& call) {
  check();
  ++progress_.collectives;
  return talk(call);
}

C10dGroup::C10dGroup(Job job, const Meeting& meeting, Watchdog& watchdog, Progress& progress)
    : Collectives(meeting.placement),
      job_(std::move(job)),
      store_(meeting.store),
      watchdog_(watchdog),
      progress_(progress) {
  on_host() = talk([&] {
    return c10::make_intrusive<c10d::ProcessGroupGloo>(store_, rank(), size(),
                                                       gloo_options(meeting.address));
  });
}

void C10dGroup::attach(c10::Device device) {
  if (!device.is_cuda() || on_gpu()) return;
  on_gpu() = talk([&] { return connect_nccl(store_, job_, device); });
  watchdog_.on_verdict([backend = on_gpu()] { backend->abort(); });
}

// Gloo cannot be interrupted, so the wait is in slices, with a look at the watchdog between them.
void C10dGroup::await(const Work& work) {
  const TraceSpan span(TraceSpan::kCommunication);
  progress_.waiting = true;
  while (!work->isCompleted()) {
    check();
    try {
      work->wait(kCheckInterval);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failure is thrown below.
    }
  }
  talk([&] { return work->wait(); });
  progress_.waiting = false;
}

void C10dGroup::leave() {
  gather({});
  watchdog_.on_verdict({});
  if (on_gpu()) talk([&] { on_gpu()->shutdown(); });
}

}  // namespace keel
