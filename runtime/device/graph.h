#pragma once

#include <functional>

#include <c10/core/Device.h>

namespace keel {

/// Queues recorded kernels again, on the same memory, in one launch.
using Graph = std::function<void()>;

/// Runs `work` once, and records the kernels that it queues on the device. It must not wait for the
/// device, and what it decides or uploads on the host is the same in every replay.
using GraphRecorder = Graph (*)(c10::Device device, const std::function<void()>& work);

/// The recorder for a kind of device, or null. Only CUDA has one, unless a backend sets its own.
GraphRecorder& graph_recorder(c10::DeviceType type);

}  // namespace keel
