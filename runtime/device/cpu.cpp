#include "runtime/device/cpu.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include <sched.h>

#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

int quota_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(quota / period)) : 0;
}

int tighter(int a, int b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

}  // namespace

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
  return std::max(1, tighter(cpus, cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup")));
}

int cgroup_cpu_limit(const fs::path& membership, const fs::path& mount) {
  int limit = 0;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    const auto parts = split(line, ':');  // number:controllers:path
    if (parts.size() < 3) continue;
    if (!parts[1].empty() && std::ranges::count(split(parts[1], ','), "cpu") == 0) continue;
    fs::path group = mount / parts[1];
    limit = tighter(limit, quota_in(group));
    for (const fs::path& name : fs::path(parts[2]).relative_path()) {
      group /= name;
      limit = tighter(limit, quota_in(group));
    }
  }
  return limit;
}

bool cpu_has_bf16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");  // Every processor with AMX has it too.
#else
  return false;
#endif
}

}  // namespace keel
