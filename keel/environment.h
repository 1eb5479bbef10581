#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "runtime/config/registry.h"
#include "runtime/device/process.h"
#include "runtime/dist/process_group.h"

namespace c10d {
class Backend;
}

namespace keel {

enum class LogLevel : std::uint8_t { debug, info, warning, error };

/// What a host program lends to a `Trainer` or a `Predictor`, which keep copies.
struct Environment {
  /// Registers the optimisers, schedulers, hooks and dataset wrappers. keel/models.h adds the
  /// tasks.
  Environment();

  Registry registry;

  /// Gets each message, one at a time and on any thread. Keel prints nothing itself.
  std::function<void(LogLevel, std::string_view)> logger;

  /// The ranks that train together. If it is null, the run is a single process.
  std::shared_ptr<ProcessGroup> group;

  /// Lets runs change process-wide settings: ATen's thread count, its allocator, determinism, TF32
  /// and cuDNN's autotuner. All runs that may do so must share one `Process`. If it is null, the
  /// settings stay as they are, and a config that needs others is refused.
  std::shared_ptr<Process> process;
};

/// A group on c10d backends that the host has connected, such as Gloo and, for GPUs, NCCL.
/// `local_rank` chooses the GPU.
std::shared_ptr<ProcessGroup> make_process_group(const c10::intrusive_ptr<c10d::Backend>& on_host,
                                                 const c10::intrusive_ptr<c10d::Backend>& on_gpu,
                                                 int local_rank);
std::shared_ptr<ProcessGroup> make_process_group(const c10::intrusive_ptr<c10d::Backend>& on_host);

}  // namespace keel
