#pragma once

#include <filesystem>
#include <vector>

namespace keel {

/// The numbers of the CPUs in this process's affinity mask.
std::vector<int> allowed_cpus();

/// How many CPUs this process may use, by its affinity and its cgroups' quotas.
int available_cpus();

/// The tightest quota, rounded up to whole CPUs, on the cgroups (version 1 or 2) that `membership`
/// lists in the format of /proc/self/cgroup. Zero if there is none.
int cgroup_cpu_limit(const std::filesystem::path& membership, const std::filesystem::path& mount);

/// Whether this processor has bf16 dot-product instructions.
bool cpu_has_bf16();

}  // namespace keel
