#pragma once

#include <cstdint>

#include <c10/core/Device.h>

namespace keel::kernels {

/// Fills `priorities` with different numbers below 2^31. `count` is at most 2^31.
void draw_priorities(c10::Device device, const std::int64_t* key, std::int64_t count,
                     std::int32_t* priorities);

}  // namespace keel::kernels
