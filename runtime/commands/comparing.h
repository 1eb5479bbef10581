#pragma once

#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/log.h"

namespace keel {

/// `trainer report`: writes a page with the scores and curves of those work folders together, and
/// the settings in which they differ. It replaces only a page of its own.
void compare_runs(const std::vector<std::string>& folders, const fs::path& out, Log& log);

}  // namespace keel
