#include "runtime/config/load.h"

#include <algorithm>

#include "runtime/config/json_reader.h"
#include "runtime/config/merge.h"
#include "runtime/config/sections.h"
#include "runtime/config/variables.h"
#include "runtime/config/yaml_reader.h"
#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::uintmax_t kMaxFileSize = 8 * kMebibyte;
constexpr int kMaxFiles = 256;

Node require_mapping(Node root, const std::string& source) {
  if (root.is_null()) throw InputError("{}: the config is empty", source);
  if (!root.get_if<Node::Map>()) {
    throw InputError("{}: a config is a mapping of sections, not {}", source, describe(root));
  }
  root.origin = Origin(source);
  return root;
}

Node parse_file(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".py") {
    throw InputError(
        "{}: Keel reads YAML and JSON configs, not Python\n"
        "Convert it with MMEngine: Config.fromfile('config.py').dump('config.yaml')",
        path.string());
  }
  const auto parse = extension == ".json" ? parse_json_config : parse_yaml_config;
  return require_mapping(parse(read_text_file(path, kMaxFileSize), Origin(path.string())),
                         path.string());
}

class Inheritance {
 public:
  Node load(const fs::path& path) {
    Node file = parse_file(path);
    budget_.charge(file, 0, file.origin);
    auto& sections = std::get<Node::Map>(file.value);
    const Node* named = sections.find(kBaseKey);
    if (!named) return file;
    const auto* several = named->get_if<Node::List>();
    const Node::List names = several ? *several : Node::List{*named};
    sections.erase(kBaseKey);

    chain_.push_back(fs::weakly_canonical(path));
    Node::Map inherited;
    for (const Node& name : names) {
      Node base = load(locate(name, path));
      for (auto& [key, value] : std::get<Node::Map>(base.value)) {
        if (const Node* other = inherited.find(key)) {
          throw InputError("{}: two bases set '{}': {} and {}\nKeep it in one of them.",
                           name.origin.text(), key, other->origin.text(), value.origin.text());
        }
        inherited[key] = std::move(value);
      }
    }
    chain_.pop_back();

    Node result{std::move(inherited)};
    merge(result, std::move(file));
    return result;
  }

 private:
  fs::path locate(const Node& name, const fs::path& child) {
    const std::string where = name.origin.text();
    const auto* text = name.get_if<std::string>();
    if (!text) throw InputError("{}: _base_ names files, not {}", where, describe(name));
    fs::path path = child.parent_path() / expand_home(*text);
    std::error_code ignored;
    if (fs::equivalent(path, path.lexically_normal(), ignored)) path = path.lexically_normal();
    if (!fs::is_regular_file(path, ignored)) {
      throw InputError("{}: the base {} does not exist\nIts path is relative to this file.", where,
                       path.string());
    }
    if (std::ranges::count(chain_, fs::weakly_canonical(path)) > 0) {
      throw InputError("{}: {} inherits from itself", where, path.string());
    }
    if (++files_ > kMaxFiles) throw InputError("{}: more than {} base files", where, kMaxFiles);
    return path;
  }

  std::vector<fs::path> chain_;
  int files_ = 0;
  SizeBudget budget_;
};

}  // namespace

Node load_config(const fs::path& path, const std::vector<Override>& overrides) {
  Node merged = Inheritance().load(path);
  apply_overrides(merged, overrides);
  Expansion expansion = expand_variables(merged);

  std::set<std::string> overridden;
  for (const Override& setting : overrides) overridden.emplace(split(setting.path, '.').front());
  check_helper_variables(expansion.root, expansion.referenced, overridden);
  return std::move(expansion.root);
}

Node parse_resolved_config(const std::string& yaml, const std::string& source) {
  return expand_variables(require_mapping(parse_yaml_config(yaml, Origin(source)), source)).root;
}

}  // namespace keel
