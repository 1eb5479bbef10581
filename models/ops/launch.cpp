#include "models/ops/launch.h"

#include <ATen/Parallel.h>

namespace keel::kernels {

void for_ranges(std::int64_t count, std::int64_t grain,
                c10::function_ref<void(std::int64_t, std::int64_t)> run) {
  at::parallel_for(0, count, grain, run);
}

}  // namespace keel::kernels
