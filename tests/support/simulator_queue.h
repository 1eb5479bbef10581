#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace keel::simulator {

/// What the simulator's device and its kernels share.
struct Queue {
  /// Kernels run at once. Copies that the host does not wait for are held here, until an event on
  /// their stream is waited for.
  std::vector<std::function<void()>> held_copies;
  std::atomic<std::int64_t> kernels = 0;
  std::atomic<std::int64_t> launches = 0;
  std::atomic<std::int64_t> stalls = 0;
  /// While a graph is recorded, each kernel adds a function that runs it again.
  std::vector<std::function<void()>>* recording = nullptr;
};

Queue& queue();
bool on_copy_stream();
void register_kernels();

}  // namespace keel::simulator
