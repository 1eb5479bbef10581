#include "runtime/device/cpu.h"

#include <algorithm>
#include <thread>

#include <sched.h>

#include "runtime/device/cgroups.h"

namespace keel {

std::vector<int> allowed_cpus() {
  cpu_set_t mask;
  const bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const int count = known ? CPU_SETSIZE : static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < count; ++cpu) {
    if (!known || CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

int available_cpus() {
  const auto cpus = static_cast<int>(allowed_cpus().size());
  return std::max(1, std::min(cpus, Cgroups().cpu_limit().value_or(cpus)));
}

bool cpu_has_bf16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");  // Every processor with AMX has it too.
#else
  return false;
#endif
}

bool cpu_has_amx() {
#ifdef __x86_64__
  return __builtin_cpu_supports("amx-bf16");
#else
  return false;
#endif
}

}  // namespace keel
