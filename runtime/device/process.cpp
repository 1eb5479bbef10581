#include "runtime/device/process.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include <dlfcn.h>
#include <unistd.h>

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include "runtime/core/error.h"
#include "runtime/device/caching_allocator.h"
#include "runtime/device/cpu.h"

namespace keel {
namespace {

std::atomic<bool> is_handed_over{false};
std::atomic<int> first_signal{0};
std::atomic<int> interrupts{0};

void on_signal(int signal) {
  if (signal == SIGINT && ++interrupts > 1) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
}

// By default, an idle thread of LLVM's or Intel's OpenMP spins for 200 ms. On a shared machine it
// then holds the core that the thread it waits for needs. GNU's stops after a few milliseconds.
void limit_spinning() {
  if (std::getenv("KMP_BLOCKTIME") || std::getenv("OMP_WAIT_POLICY")) return;
  if (void* set_defaults = dlsym(RTLD_DEFAULT, "kmp_set_defaults"))
    reinterpret_cast<void (*)(const char*)>(set_defaults)("KMP_BLOCKTIME=1");
}

void apply(const ProcessSettings& settings) {
  if (settings.caching_allocator) install_caching_allocator();
  limit_spinning();
  at::set_num_threads(settings.threads);
  at::Context& context = at::globalContext();
  context.setBenchmarkCuDNN(settings.cudnn_benchmark && !settings.deterministic);
  context.setAllowTF32CuDNN(settings.tf32.value_or(true));
  context.setAllowTF32CuBLAS(settings.tf32.value_or(false));
  context.setDeterministicCuDNN(settings.deterministic);
  context.setDeterministicAlgorithms(settings.deterministic, /*warn_only=*/false);
  // ATen would also fill every new tensor with NaN, which only costs time.
  context.setDeterministicFillUninitializedMemory(false);
  if (settings.deterministic) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
}

}  // namespace

Process::Process(Access access)
    : access_(access), cpus_(available_cpus()), library_threads_(at::get_num_threads()) {
  if (may_change()) is_handed_over = true;
}

bool Process::is_keels() { return is_handed_over; }

int Process::cpus(int sharers) const { return std::max(1, cpus_ / sharers); }

int Process::default_threads(int sharers) const {
  // OMP_NUM_THREADS is meant for each process, and the count of cores is for all of them.
  const int allowed =
      std::getenv("OMP_NUM_THREADS") ? library_threads_ : library_threads_ / sharers;
  return std::clamp(allowed, 1, cpus(sharers));
}

Process::Claim Process::claim(const ProcessSettings& settings) {
  if (!may_change()) {
    return std::make_shared<const ProcessSettings>(
        ProcessSettings{at::get_num_threads(), at::globalContext().deterministicAlgorithms()});
  }
  const std::scoped_lock lock(mutex_);
  Claim claim = active_.lock();
  if (claim && *claim != settings) {
    throw InputError(
        "another run in this process has other settings for threads, determinism or tuning\n"
        "These hold for a whole process: give both runs the same, or run them in turn.");
  }
  if (claim) return claim;
  apply(settings);
  active_ = claim = std::make_shared<const ProcessSettings>(settings);
  return claim;
}

void Process::stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaction(signal, &action, nullptr);
}

int Process::stop_signal() { return first_signal; }

}  // namespace keel
