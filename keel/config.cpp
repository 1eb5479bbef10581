#include "keel/config.h"

#include "runtime/config/json_reader.h"
#include "runtime/config/load.h"
#include "runtime/config/writer.h"

namespace keel {

Config Config::from_file(std::filesystem::path path) {
  if (path.empty()) throw InputError("Config::from_file has an empty path");
  Config config;
  config.file_ = std::move(path);
  return config;
}

Config Config::from_yaml(std::string text) {
  Config config;
  config.yaml_ = std::move(text);
  return config;
}

Config& Config::set(const std::string& path, const Json& value) {
  const Origin origin = Origin::of_override(fmt::format("Config::set(\"{}\")", path));
  overrides_.push_back({path, parse_json_config(json_text(value), origin)});
  return *this;
}

std::string Config::to_yaml() const { return keel::to_yaml(load().tree); }

LoadedConfig Config::load() const {
  if (file_.empty()) return load_config_text(yaml_, "Config", overrides_);
  LoadedConfig config = load_config_file(file_, overrides_);
  give_usual_work_dir(config.tree, file_);
  return config;
}

}  // namespace keel
