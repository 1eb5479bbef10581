#pragma once

#include <omp.h>

#include <ATen/Parallel.h>

namespace keel {

/// While it lives, ATen calls on this thread use `count` threads.
class ThreadCount {
 public:
  explicit ThreadCount(int count) { omp_set_num_threads(count); }
  ~ThreadCount() { omp_set_num_threads(before_); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  int before_ = at::get_num_threads();  // Also runs ATen's once-per-thread set-up.
};

/// For a thread that must not start an OpenMP team of its own beside the compute threads.
struct SingleThreaded : ThreadCount {
  SingleThreaded() : ThreadCount(1) {}
};

}  // namespace keel
