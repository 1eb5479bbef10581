#include "runtime/dist/nccl.h"

#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace keel {

c10::intrusive_ptr<c10d::Backend> connect_nccl(const Meeting& meeting, c10::Device device) {
  // A stream of high priority lets a bucket start between the kernels of backward.
  auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
  options->timeout = kBackendTimeout;
  auto backend = c10::make_intrusive<c10d::ProcessGroupNCCL>(
      meeting.store->part("nccl/"), meeting.placement.rank, meeting.placement.size, options);
  backend->setBoundDeviceId(device);
  backend->eagerConnectSingleDevice(device);
  return backend;
}

}  // namespace keel
