#include "runtime/data/sweep.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <vector>

#include "runtime/core/single_threaded.h"

namespace keel {

void sweep(std::int64_t count, std::string_view things, int threads, Log& log,
           const std::function<void(std::int64_t)>& visit) {
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    const SingleThreaded serial;
    try {
      for (std::int64_t number = next++; number < count; number = next++) visit(number);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> workers(threads);
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
      log.show_status(fmt::format("Read {} of {} {}", std::min(next.load(), count), count, things));
    }
    log.show_status("");
    worker.get();
  }
}

}  // namespace keel
