#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/device/compute.h"
#include "runtime/guards/memory_guard.h"
#include "runtime/optim/gradient_reducer.h"
#include "runtime/session/host.h"
#include "runtime/weights/weights.h"

namespace keel {

/// Sets the config's scope and the log's level, accepts any helper variables, and returns
/// the work folder. It comes before any section is opened, since sections inherit the scope.
fs::path open_config(const Options& config, Log& log);

/// The config's `resume`.
enum class Resume : std::uint8_t {
  no,
  /// `true`: from `load_from` if that is set, and otherwise as `newest`.
  yes,
  /// `auto`: from the work folder's newest checkpoint. If it has none, `load_from` starts a run.
  newest,
};

/// What a config says about a run as a whole, whichever command runs it.
struct Settings {
  /// Starts with `open_config`.
  Settings(const Options& config, const Host& host);

  /// Takes hold of the process-wide settings, and gets the device ready. `usual_threads` applies if
  /// the config names none.
  Process::Claim claim_process(const Host& host, std::optional<int> usual_threads = {}) const;

  fs::path work_dir;
  Resume resume;
  std::optional<WeightSource> load_from;
  std::optional<std::int64_t> seed;
  std::optional<std::int64_t> global_batch_size;
  std::optional<std::int64_t> threads;
  bool deterministic;
  bool cudnn_benchmark;
  std::optional<bool> tf32;
  ReductionSettings reduction;
  /// The steps between checks that the ranks' weights agree.
  std::int64_t verify_interval;
  MemorySettings memory;
  Compute compute;
  /// Whether `runtime.cuda_graph` is on and the device has graphs.
  bool cuda_graph = false;
};

/// Refuses keys that nothing has read, and logs those that do not apply, in one line.
void finish_config(const Options& config, Log& log);

}  // namespace keel
