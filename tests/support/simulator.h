#pragma once

#include <cstdint>

/// A simulated accelerator, the device "sim", whose kernels are the CPU's. It is as strict as CUDA
/// about mixing devices, delivers an asynchronous copy only once something waits for it, and counts
/// memory and stalls. Its sums over ranks fail as NCCL's do. It proves placement and
/// synchronisation, not speed, kernels or NCCL.
namespace keel::simulator {

void install();

/// How often the host has waited for all the work that it had queued, leaving the device idle.
std::int64_t stalls();
/// How many kernels and graphs the host has queued. A `_foreach` operator counts for each tensor.
std::int64_t launches();

}  // namespace keel::simulator
