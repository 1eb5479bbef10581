#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "runtime/core/log.h"

namespace keel {

/// Calls `visit` with each number below `count`, on that many threads, under a status line such as
/// "Read 3 of 8 masks", where `things` is "masks". An exception ends the sweep and is passed on.
void sweep(std::int64_t count, std::string_view things, int threads, Log& log,
           const std::function<void(std::int64_t)>& visit);

}  // namespace keel
