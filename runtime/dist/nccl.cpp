#include "runtime/dist/nccl.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace keel {

c10::intrusive_ptr<c10d::Backend> connect_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                               const Job& job, c10::Device device) {
  // A stream of high priority lets a bucket start between the kernels of backward.
  auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
  // At its timeout c10d ends the process. Keel's watchdog comes first, and names the rank at fault.
  options->timeout = std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(job.timeouts.stall + 2 * job.timeouts.heartbeat));
  auto backend = c10::make_intrusive<c10d::ProcessGroupNCCL>(
      c10::make_intrusive<c10d::PrefixStore>("nccl", store), job.placement.rank, job.placement.size,
      options);
  backend->setBoundDeviceId(device);
  backend->eagerConnectSingleDevice(device);
  return backend;
}

}  // namespace keel
