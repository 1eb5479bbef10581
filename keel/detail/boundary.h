// Where a host program's calls enter Keel.
#pragma once

#include <c10/core/InferenceMode.h>

#include "keel/environment.h"
#include "runtime/core/log.h"

namespace keel {

/// Calls `action` independently of the caller's autograd mode, and lets only the five kinds of
/// Error out.
auto enter(const auto& action) {
  try {
    const c10::InferenceMode ordinary(false);
    return action();
  } catch (const std::exception& exception) {
    throw_typed(as_error(exception));
  }
}

inline Log::Listener listener_for(const Environment& environment) {
  if (!environment.logger) return {};
  return [logger = environment.logger](spdlog::level::level_enum level, std::string_view text) {
    const int rank = std::clamp<int>(level, spdlog::level::debug, spdlog::level::err);
    logger(static_cast<LogLevel>(rank - spdlog::level::debug), text);
  };
}

}  // namespace keel
