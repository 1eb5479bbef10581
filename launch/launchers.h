#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/dist/job.h"

namespace keel {

inline constexpr std::uint16_t kUsualPort = 29500;

/// The flags that say how a job is laid out.
struct LaunchOptions {
  /// "none", "pytorch", "slurm" or "mpi". Empty leaves it to the environment.
  std::string launcher{};
  int processes = 1;
  int nodes = 1;
  int node_rank = 0;
  std::string master_host{};
  std::uint16_t master_port = 0;
  int max_restarts = 0;
  Timeouts timeouts{};

  /// Whether Keel is to start the ranks itself.
  bool wants_supervisor() const { return processes > 1 || nodes > 1 || max_restarts > 0; }
};

/// What a process learns from whoever started it.
struct Launch {
  Job job{};
  /// Whether this process has to serve the job's store itself.
  bool serves_store = false;
  /// If the store's port is 0, rank 0 takes a free port. It announces the port in torchrun's own
  /// store if there is one, and otherwise on its machine under `local_name`.
  std::optional<Endpoint> agent_store{};
  std::string local_name{};
  /// Whether Keel's supervisor has restarted this rank.
  bool restarted = false;
};

/// Looks up an environment variable, as std::getenv does.
using Variables = std::function<const char*(const char*)>;

/// The place that torchrun, srun or mpirun has given this process, if one of them started it.
/// Throws InputError.
std::optional<Launch> read_launcher(const LaunchOptions& options, const Variables& environment);

/// Whether Slurm or torchrun has started this job before, whichever launcher is the innermost.
bool was_started_before(const Variables& environment);

/// The first host in a Slurm host list: "gpu07" for "gpu[07-09,12],login1".
std::string first_host(std::string_view host_list);

}  // namespace keel
