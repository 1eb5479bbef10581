#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/config/node.h"
#include "runtime/config/overrides.h"

namespace keel {

/// A config with its `_base_` files merged, its overrides applied and its variables expanded.
struct LoadedConfig {
  Node tree;
  /// A message for each helper variable that seems meant to change the run, and does not.
  std::vector<std::string> idle_variables;

  /// What a run reads and saves: the sections alone. Throws InputError if a variable is idle.
  Node settings() const;
};

/// Reads YAML, JSON or Python. `keel::NAME` is a shipped config. Throws InputError.
LoadedConfig load_config_file(const std::filesystem::path& path,
                              const std::vector<Override>& overrides = {});
/// Like `load_config_file`, but returns only the tree.
Node load_config(const std::filesystem::path& path, const std::vector<Override>& overrides = {});

/// Reads YAML that is in no file. Messages call it `source`.
LoadedConfig load_config_text(const std::string& yaml, const std::string& source,
                              const std::vector<Override>& overrides);

/// Sets `work_dir` to work_dirs/STEM of its `file`, unless the config has one.
void give_usual_work_dir(Node& config, const std::filesystem::path& file);

/// Reads back the text that `to_yaml` made of a loaded config.
Node parse_resolved_config(const std::string& yaml, const std::string& source);

}  // namespace keel
