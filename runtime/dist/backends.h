// The c10d backends that Keel connects for a job.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "runtime/dist/rendezvous.h"

namespace keel {

/// The watchdog decides how long is too long, so a backend's own limit is out of the way. It also
/// runs on while the job is suspended.
inline constexpr std::chrono::days kBackendTimeout{21};

/// `name` distinguishes this backend from the job's others.
c10::intrusive_ptr<c10d::Backend> connect_gloo(const Meeting& meeting, const std::string& name);

/// Connects a backend whose all-reduces never block the host. An all-reduce that lacks a rank does
/// not end until the backend is aborted.
using DeviceConnector = c10::intrusive_ptr<c10d::Backend> (*)(const Meeting& meeting,
                                                              c10::Device device);

/// The connector for a kind of device, or null. Only CUDA has one, unless a backend sets its own.
DeviceConnector& device_connector(c10::DeviceType type);

/// Sets the variables by which c10d and NCCL leave faults to the watchdog, and a job on one machine
/// stays on loopback. They hold for the whole process.
void set_nccl_environment(const Meeting& meeting);

}  // namespace keel
