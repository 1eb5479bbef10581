// How the CPU's kernels divide their work among threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ATen/Parallel.h>

namespace keel {

/// Into how many parts, up to `most`, to cut each of some equal jobs, so that every thread has
/// about as much to do. Parts cost memory and a sum, so there are no more than it takes.
inline std::int64_t parts_for_threads(std::int64_t jobs, std::int64_t most) {
  const std::int64_t threads = at::get_num_threads();
  for (std::int64_t parts = 1; parts < most; ++parts) {
    const std::int64_t idle = (threads - jobs * parts % threads) % threads;
    if (8 * idle <= jobs * parts) return parts;
  }
  return std::max<std::int64_t>(most, 1);
}

}  // namespace keel
