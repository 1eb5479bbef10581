#include "runtime/device/memory.h"

#include <atomic>
#include <limits>
#include <utility>

#include <sys/sysinfo.h>

#include <c10/core/CachingDeviceAllocator.h>

#include "runtime/core/device_errors.h"
#include "runtime/core/text.h"
#include "runtime/device/cgroups.h"
#include "runtime/device/cuda.h"

namespace keel {
namespace {

constexpr std::uintmax_t kNoLimit = std::numeric_limits<std::uintmax_t>::max();

std::atomic<std::uintmax_t> host_bytes{0};
thread_local std::uintmax_t host_peak = 0;
thread_local std::uintmax_t host_limit = kNoLimit;
thread_local bool is_unmetered = false;

class OverTheLimit final : public ResourceError {
  using ResourceError::ResourceError;
};

// Swap does not count: a container often has none of the host's, and a step that swaps crawls.
std::uintmax_t machine_memory() {
  struct sysinfo machine{};
  const std::uintmax_t installed =
      sysinfo(&machine) == 0 ? std::uintmax_t{machine.totalram} * machine.mem_unit : kNoLimit;
  return std::min(installed, Cgroups().memory_limit().value_or(kNoLimit));
}

c10::CachingAllocator::Stat device_bytes(c10::Device device) {
  // Entry 0 is the sum over all pools.
  return c10::getDeviceAllocator(device.type())->getDeviceStats(device.index()).allocated_bytes[0];
}

}  // namespace

MemoryLimit::MemoryLimit(c10::Device device, std::optional<std::uintmax_t> limit)
    : device_(device),
      at_start_(device.is_cpu() ? host_bytes.load() : device_bytes(device).current) {
  if (device.is_cuda() && limit) limit_cuda_memory(device.index(), *limit);
  if (!device.is_cpu()) return;
  static const std::uintmax_t whole = machine_memory();
  host_limit = limit.value_or(whole);
  host_peak = at_start_;
}

MemoryLimit::~MemoryLimit() { host_limit = kNoLimit; }

std::uintmax_t MemoryLimit::peak() const {
  return device_.is_cpu() ? host_peak : device_bytes(device_).peak;
}

Unmetered::Unmetered() : outer_(std::exchange(is_unmetered, true)) {}
Unmetered::~Unmetered() { is_unmetered = outer_; }

void require_host_memory(std::size_t bytes) {
  const std::uintmax_t wanted = host_bytes.load(std::memory_order_relaxed) + bytes;
  if (is_unmetered || wanted <= host_limit) return;
  throw OverTheLimit("it needs at least {}, and the limit is {}", format_bytes(wanted),
                     format_bytes(host_limit));
}

bool count_host_memory(std::size_t bytes) {
  if (is_unmetered) return false;
  host_peak = std::max(host_peak, host_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes);
  return true;
}

void refund_host_memory(std::size_t bytes) {
  host_bytes.fetch_sub(bytes, std::memory_order_relaxed);
}

bool is_out_of_memory(const std::exception& exception) {
  return dynamic_cast<const OverTheLimit*>(&exception) ||
         dynamic_cast<const std::bad_alloc*>(&exception) ||
         dynamic_cast<const c10::OutOfMemoryError*>(&exception) ||
         tells_of_no_memory(plain_message(exception));
}

}  // namespace keel
