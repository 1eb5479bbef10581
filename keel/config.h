#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/config/overrides.h"
#include "runtime/core/json.h"

namespace keel {

struct LoadedConfig;

/// The settings of a run. A default-constructed Config is empty. A mistake in it is an InputError,
/// which is thrown when the Config is used.
class Config {
 public:
  Config() = default;
  /// Not public API.
  explicit Config(std::vector<Override> overrides, std::filesystem::path file = {})
      : file_(std::move(file)), overrides_(std::move(overrides)) {}

  /// Reads a YAML, JSON or Python file, or `keel::NAME` for a shipped config. `work_dir` defaults
  /// to `work_dirs/STEM`.
  static Config from_file(std::filesystem::path path);
  /// Its `_base_` files are relative to the current folder.
  static Config from_yaml(std::string text);

  /// Sets the value at a dotted path, as `--cfg-options` does. A mapping is merged into the one
  /// that is there, unless it has `_delete_: true`.
  ///
  ///     config.set("train_cfg.max_epochs", 3).set("model", {{"type", "Mine"}, {"width", 8}});
  Config& set(const std::string& path, const Json& value);

  /// The config as YAML, with its bases merged and its variables expanded.
  std::string to_yaml() const;

 private:
  friend class Trainer;
  friend class Predictor;
  LoadedConfig load() const;

  std::filesystem::path file_;
  std::string yaml_ = "{}";
  std::vector<Override> overrides_;
};

}  // namespace keel
