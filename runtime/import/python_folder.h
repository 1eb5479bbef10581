// The work folders of MMEngine, MMCV 1.x and SLRT, which are only ever read.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/core/files.h"

namespace keel {

/// The checkpoint that the folder's own framework would resume from, or nothing if it has none.
/// Throws InputError if the folder names one that is gone, and has no other.
std::optional<fs::path> newest_python_checkpoint(const fs::path& folder);

/// The 20 of `epoch_20.pth`, if `prefix` is "epoch_".
std::optional<std::int64_t> number_in_name(const fs::path& file, std::string_view prefix);

}  // namespace keel
