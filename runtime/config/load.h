#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/config/node.h"
#include "runtime/config/overrides.h"

namespace keel {

/// Reads a YAML, JSON or Python config: merges its `_base_` files, applies `overrides`, and then
/// expands variables. `keel::NAME` is a shipped one. Throws InputError.
Node load_config(const std::filesystem::path& path, const std::vector<Override>& overrides = {});

/// The same for YAML that is in no file. Messages call it `source`.
Node load_config_text(const std::string& yaml, const std::string& source,
                      const std::vector<Override>& overrides);

/// Sets `work_dir` to work_dirs/STEM of its `file`, unless the config has one.
void give_usual_work_dir(Node& config, const std::filesystem::path& file);

/// Reads back the text that `to_yaml` made of a loaded config.
Node parse_resolved_config(const std::string& yaml, const std::string& source);

}  // namespace keel
