#pragma once

#include <string>
#include <vector>

#include "runtime/config/registry.h"

namespace keel {

/// The whole of `trainer`, for the components in `registry`. Returns its exit status.
int run_program(const std::vector<std::string>& command_line, const Registry& registry);

}  // namespace keel
