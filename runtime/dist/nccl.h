#pragma once

#include "runtime/dist/backends.h"

namespace keel {

/// The `DeviceConnector` for CUDA.
c10::intrusive_ptr<c10d::Backend> connect_nccl(const Meeting& meeting, c10::Device device);

}  // namespace keel
