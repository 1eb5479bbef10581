#include "runtime/dist/c10d_group.h"

#include "runtime/core/trace.h"
#include "runtime/dist/backends.h"

namespace keel {
namespace {

constexpr std::chrono::milliseconds kCheckInterval{200};

void abort_quietly(c10d::Backend& backend) {
  try {
    backend.abort();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the watchdog then gives up.
  }
}

}  // namespace

C10dGroup::Work C10dGroup::start(const std::function<Work()>& call) {
  check();
  ++progress_.collectives;
  return talk(call);
}

C10dGroup::C10dGroup(const Meeting& meeting, Watchdog& watchdog, Progress& progress)
    : Collectives(meeting.placement), meeting_(meeting), watchdog_(watchdog), progress_(progress) {
  on_host() = talk([&] { return connect_gloo(meeting, "gloo"); });
}

void C10dGroup::attach(c10::Device device) {
  const DeviceConnector connect = device_connector(device.type());
  if (!connect || on_gpu()) return;
  on_gpu() = talk([&] { return connect(meeting_, device); });
  watchdog_.on_verdict([backend = on_gpu()] { abort_quietly(*backend); });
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
