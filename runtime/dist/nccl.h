#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "runtime/dist/job.h"

namespace keel {

/// c10d's NCCL backend, connected to the other ranks from `device`.
c10::intrusive_ptr<c10d::Backend> connect_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                               const Job& job, c10::Device device);

}  // namespace keel
