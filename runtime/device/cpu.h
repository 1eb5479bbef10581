#pragma once

#include <vector>

namespace keel {

/// The numbers of the CPUs in this process's affinity mask, or of those that OpenMP binds its
/// threads to.
std::vector<int> allowed_cpus();

/// How many CPUs this process may use, by its affinity and its cgroups' quotas.
int available_cpus();

/// Whether this processor has bf16 dot-product instructions.
bool cpu_has_bf16();
/// Whether it has AMX's matrix instructions for bf16 too.
bool cpu_has_amx();

}  // namespace keel
