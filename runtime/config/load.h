#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/config/node.h"
#include "runtime/config/overrides.h"

namespace keel {

/// Reads a YAML, JSON or Python config: merges its `_base_` files, applies `overrides`, and then
/// expands variables. Throws InputError.
Node load_config(const std::filesystem::path& path, const std::vector<Override>& overrides = {});

/// Reads back the text that `to_yaml` made of a loaded config.
Node parse_resolved_config(const std::string& yaml, const std::string& source);

}  // namespace keel
