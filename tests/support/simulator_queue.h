#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>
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
  /// Behind a sum that lacks a rank, nothing ends until the link is aborted.
  std::atomic<bool> is_stuck = false;
  std::atomic<bool> is_aborted = false;
  /// While a graph is recorded, each kernel adds a function that runs it again.
  std::vector<std::function<void()>>* recording = nullptr;
};

Queue& queue();
bool on_copy_stream();
void register_kernels();
void register_link();

/// Whether the variable KEEL_SIM_FAULT names it: an operator, or `graph`, that is to compute
/// wrongly.
bool is_faulty(std::string_view part);

}  // namespace keel::simulator
