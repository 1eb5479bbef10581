#include "runtime/dist/progress.h"

#include <array>

#include <spdlog/fmt/fmt.h>

namespace keel {

std::string Progress::text() const {
  constexpr std::array kNames{"joining the job", "starting up",   "loading data",
                              "computing",       "running hooks", "evaluating",
                              "saving",          "finishing",     "idle"};
  const char* name = kNames[static_cast<std::size_t>(activity.load())];
  return step == 0 ? name : fmt::format("{} at step {}", name, step.load());
}

}  // namespace keel
