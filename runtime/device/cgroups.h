// The limits that a container or a batch system puts on this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace keel {

/// Reads the limits from cgroups of version 1 or 2. The tightest limit on any of the process's
/// groups, or on their parents, is the one that counts.
struct Cgroups {
  std::filesystem::path membership = "/proc/self/cgroup";
  std::filesystem::path mount = "/sys/fs/cgroup";

  /// The quota, rounded up to whole CPUs.
  std::optional<int> cpu_limit() const;
  /// The memory limit in bytes, without swap.
  std::optional<std::uintmax_t> memory_limit() const;
};

}  // namespace keel
