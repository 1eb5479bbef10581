#include "runtime/dist/backends.h"

#include <array>
#include <cstdlib>

#ifndef USE_C10D_GLOO
#define USE_C10D_GLOO
#endif
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/dist/nccl.h"

namespace keel {
namespace {

auto gloo_options(const std::string& address) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(kBackendTimeout);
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

c10::intrusive_ptr<c10d::Backend> connect_gloo(const Meeting& meeting, const std::string& name) {
  return c10::make_intrusive<c10d::ProcessGroupGloo>(meeting.store->part(name + "/"),
                                                     meeting.placement.rank, meeting.placement.size,
                                                     gloo_options(meeting.address));
}

DeviceConnector& device_connector(c10::DeviceType type) {
  static auto connectors = [] {
    std::array<DeviceConnector, c10::COMPILE_TIME_MAX_DEVICE_TYPES> all{};
    all[static_cast<std::size_t>(c10::kCUDA)] = connect_nccl;
    return all;
  }();
  return connectors.at(static_cast<std::size_t>(type));
}

void set_nccl_environment(const Meeting& meeting) {
  // With any of the first four variables on, a c10d thread ends the process before the leader has
  // saved. With the last, the host would wait for each all-reduce. torchrun sets the first, so all
  // are overwritten.
  for (const char* name :
       {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "TORCH_NCCL_RETHROW_CUDA_ERRORS",
        "TORCH_NCCL_ENABLE_MONITORING", "TORCH_NCCL_DUMP_ON_TIMEOUT", "TORCH_NCCL_BLOCKING_WAIT"}) {
    setenv(name, "0", /*replace=*/1);
  }
  if (is_loopback(meeting.address)) setenv("NCCL_SOCKET_IFNAME", "=lo", /*replace=*/0);
}

}  // namespace keel
