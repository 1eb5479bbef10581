#pragma once

#include <omp.h>

#include <ATen/Parallel.h>

namespace keel {

/// While it lives, ATen calls on this thread start no team of their own beside the compute threads.
class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(before_); }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  int before_ = at::get_num_threads();  // Also runs ATen's once-per-thread set-up.
};

}  // namespace keel
