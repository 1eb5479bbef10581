#include "launch/launchers.h"

#include <algorithm>

#include <unistd.h>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

using Names = std::vector<const char*>;

class Reader {
 public:
  Reader(const LaunchOptions& options, const Variables& environment)
      : options_(options), environment_(environment) {}

  // The innermost launcher wins, as when srun starts torchrun.
  std::string detect() const {
    if (has({"RANK"}) && has({"WORLD_SIZE"}) && has({"MASTER_PORT"})) return "pytorch";
    if (has({"OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"})) return "mpi";
    return has({"SLURM_STEP_NUM_TASKS"}) ? "slurm" : "none";
  }

  Launch torchrun() const {
    Launch launch = place({"RANK"}, {"WORLD_SIZE"}, {"LOCAL_RANK"});
    launch.job.store = {master_host("localhost"), master_port(kUsualPort)};
    if (text({"TORCHELASTIC_USE_AGENT_STORE"}) == "True") {
      launch.agent_store = launch.job.store;
      launch.job.store.port = 0;
    }
    if (text({"LOCAL_WORLD_SIZE"}) == text({"WORLD_SIZE"})) launch.job.store.host = kLoopback;
    return launch;
  }

  Launch slurm() const {
    Launch launch =
        place({"SLURM_PROCID"}, {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, {"SLURM_LOCALID"});
    launch.local_name = text({"SLURM_JOB_ID"}) + "." + text({"SLURM_STEP_ID"});
    launch.job.credentials.job_name = launch.local_name;
    if (text({"SLURM_STEP_NUM_NODES", "SLURM_NNODES"}) == "1") return launch;
    // Jobs and steps that share a node get different ports, below those that the kernel hands out.
    const std::int64_t step = parse_number<std::uint32_t>(text({"SLURM_STEP_ID"})).value_or(0);
    const auto port =
        static_cast<std::uint16_t>(20000 + (number({"SLURM_JOB_ID"}) + 3821 * step) % 10000);
    const std::string hosts = text({"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"});
    launch.job.store = {master_host(first_host(hosts)), master_port(port)};
    return launch;
  }

  // Open MPI's names, then those of MPICH and Intel MPI.
  Launch mpi() const {
    Launch launch =
        place({"OMPI_COMM_WORLD_RANK", "PMI_RANK"}, {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"},
              {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"});
    const Names name{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"};
    launch.job.credentials.job_name = text(name);
    launch.local_name = text(name, std::to_string(getppid()));
    if (number({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) != launch.job.placement.size) {
      launch.job.store = {master_host(""), master_port(kUsualPort)};
    }
    return launch;
  }

 private:
  bool has(const Names& names) const { return !text(names).empty(); }

  // The value of the first of these environment variables that is set.
  std::string text(const Names& names, std::string fallback = {}) const {
    for (const char* name : names) {
      if (const char* value = environment_(name); value && *value != '\0') return value;
    }
    return fallback;
  }

  int number(const Names& names) const {
    const auto value = parse_number<int>(text(names));
    if (value && *value >= 0) return *value;
    throw InputError(
        "the launcher should have set {} to a number, and it is '{}'\n"
        "To run one process alone, use --launcher none.",
        names.front(), text(names));
  }

  Launch place(const Names& rank, const Names& size, const Names& local_rank) const {
    const Placement placement{number(rank), number(size), has(local_rank) ? number(local_rank) : 0};
    if (placement.rank >= placement.size) {
      throw InputError("{} is {}, and {} is only {}", rank.front(), placement.rank, size.front(),
                       placement.size);
    }
    return {{placement, {kLoopback, options_.master_port}, options_.timeouts}, placement.rank == 0};
  }

  std::string master_host(const std::string& fallback) const {
    if (!options_.master_host.empty()) return options_.master_host;
    std::string host = text({"MASTER_ADDR"}, fallback);
    if (host.empty()) {
      throw InputError("this job is on several machines\nName rank 0's with --master-addr.");
    }
    return host;
  }

  std::uint16_t master_port(std::uint16_t fallback) const {
    if (options_.master_port != 0) return options_.master_port;
    const std::string given = text({"MASTER_PORT"}, std::to_string(fallback));
    const auto port = parse_number<std::uint16_t>(given).value_or(0);
    if (port == 0) throw InputError("MASTER_PORT is '{}', which is not a port", given);
    return port;
  }

  const LaunchOptions& options_;
  const Variables& environment_;
};

}  // namespace

std::optional<Launch> read_launcher(const LaunchOptions& options, const Variables& environment) {
  const Reader reader(options, environment);
  const std::string name = options.launcher.empty() ? reader.detect() : options.launcher;
  if (name == "pytorch") return reader.torchrun();
  if (name == "slurm") return reader.slurm();
  if (name == "mpi") return reader.mpi();
  return std::nullopt;
}

bool was_started_before(const Variables& environment) {
  return std::ranges::any_of(Names{"SLURM_RESTART_COUNT", "TORCHELASTIC_RESTART_COUNT"},
                             [&](const char* name) {
                               const char* count = environment(name);
                               return count && parse_number<int>(count) > 0;
                             });
}

std::string first_host(std::string_view host_list) {
  std::string host;
  bool in_brackets = false;
  bool past_first = false;
  for (const char c : host_list) {
    if (c == ',' && !in_brackets) break;
    if (c == '[' || c == ']') {
      in_brackets = c == '[';
      past_first = false;
    } else if (in_brackets && (c == ',' || c == '-')) {
      past_first = true;
    } else if (!past_first) {
      host += c;
    }
  }
  return host;
}

}  // namespace keel
