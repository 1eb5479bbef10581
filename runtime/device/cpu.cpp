#include "runtime/device/cpu.h"

#include <algorithm>
#include <set>
#include <thread>

#include <omp.h>
#include <sched.h>

#include "runtime/device/cgroups.h"

namespace keel {
namespace {

std::vector<int> cpus_of_openmp_places() {
  std::set<int> cpus;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> own(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, own.data());
    cpus.insert(own.begin(), own.end());
  }
  return {cpus.begin(), cpus.end()};
}

}  // namespace

std::vector<int> allowed_cpus() {
  // OpenMP may then have bound this thread to one core, while its other threads get the rest.
  if (omp_get_proc_bind() != omp_proc_bind_false && omp_get_num_places() > 0)
    return cpus_of_openmp_places();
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
