#include "runtime/config/load.h"

#include <algorithm>

#include "runtime/config/helpers.h"
#include "runtime/config/imported_types.h"
#include "runtime/config/json_reader.h"
#include "runtime/config/lookup.h"
#include "runtime/config/merge.h"
#include "runtime/config/python/reader.h"
#include "runtime/config/sections.h"
#include "runtime/config/toolboxes.h"
#include "runtime/config/translation/dialect.h"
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

bool is_python(const fs::path& path) { return lower_case(path.extension().string()) == ".py"; }

// Toolboxes install their configs under .mim.
bool is_in_installed_toolbox(const fs::path& path) {
  return std::ranges::count(fs::weakly_canonical(path), ".mim") > 0;
}

// Whether the file is a checkpoint's config, or equals the config of its work folder's last
// checkpoint.
bool is_record_of_a_run(const fs::path& path) {
  const fs::path folder = path.parent_path();
  const fs::path record =
      folder / (fs::exists(folder / "manifest.json") ? "" : "checkpoints/last") / "config.yaml";
  return fs::is_regular_file(record) &&
         read_file(record, kMaxFileSize) == read_file(path, kMaxFileSize);
}

class Inheritance {
 public:
  Node load(const fs::path& path) { return read(read_text_file(path, kMaxFileSize), path); }

  Node read(const std::string& text, const fs::path& path) {
    if (!is_python(path)) return read_data(text, path);
    return noted(python_.read(text, path, bases_of(path)), path).tree;
  }

  LoadedConfig resolve(const Node& written, const fs::path& path, std::vector<Override> overrides) {
    const translation::Dialect* dialect = translation::dialect_of(written);
    std::vector<Override> later;
    if (dialect) {
      helpers_.add_sections(dialect->sections);
      const auto is_later =
          std::bind_front(translation::applies_to_translation, std::cref(*dialect));
      std::ranges::copy_if(overrides, std::back_inserter(later), is_later);
      std::erase_if(overrides, is_later);
    }
    Node merged = written;
    apply_overrides(merged, overrides);
    Expansion expansion = expand_variables(merged);
    helpers_.check(written, expansion, overrides);
    std::vector<std::string> idle = helpers_.find_idle(expansion, Origin(path.string()));
    name_imported_types(expansion.root);
    if (dialect)
      return {translation::translate(*dialect, std::move(expansion.root), later), std::move(idle)};
    return {std::move(expansion.root), std::move(idle)};
  }

 private:
  void note(const fs::path& path, const Node& inherited, const Node& result,
            const std::set<std::string>& used) {
    helpers_.note_file(inherited, result, used);
    if (toolbox_depth_ > 0 || is_in_installed_toolbox(path)) {
      helpers_.excuse_file(Origin(path.string()));
    }
  }

  PythonFile noted(PythonFile file, const fs::path& path) {
    note(path, file.inherited, file.tree, file.used);
    return file;
  }

  PythonReader::Bases bases_of(const fs::path& child) {
    return {[this, child](const Node& names) { return load_bases(names, child); },
            [this, child](const std::string& module, const Origin& where) {
              return import_base(module, child, where.text());
            }};
  }

  Node read_data(const std::string& text, const fs::path& path) {
    const Origin origin(path.string());
    std::set<std::string> aliased;
    const bool is_json = lower_case(path.extension().string()) == ".json";
    Node file = require_mapping(
        is_json ? parse_json_config(text, origin) : parse_yaml_config(text, origin, aliased),
        path.string());
    budget_.charge(file, 0, file.origin);
    const Node* names = file.child(kBaseKey);
    const Node inherited = names ? load_bases(*names, path) : Node{};
    std::get<Node::Map>(file.value).erase(kBaseKey);
    Node result = inherited;
    merge(result, std::move(file));
    note(path, inherited, result, aliased);
    return result;
  }

  PythonFile import_base(const std::string& module, const fs::path& child,
                         const std::string& where) {
    const int from_toolbox = is_openmmlab(module.substr(0, module.find('.'))) ? 1 : 0;
    chain_.push_back(fs::weakly_canonical(child));
    toolbox_depth_ += from_toolbox;
    const fs::path path = admit(find_module(module, child, where), where);
    const std::string text = read_text_file(path, kMaxFileSize);
    PythonFile base = noted(python_.read_imported(text, path, bases_of(path)), path);
    toolbox_depth_ -= from_toolbox;
    chain_.pop_back();
    return base;
  }

  Node load_bases(const Node& names, const fs::path& child) {
    const auto* several = names.get_if<Node::List>();
    chain_.push_back(fs::weakly_canonical(child));
    Node::Map inherited;
    for (const Node& name : several ? *several : Node::List{names}) {
      Node base = load_base(name, child);
      for (auto& [key, value] : std::get<Node::Map>(base.value)) {
        if (const Node* other = inherited.find(key)) {
          throw InputError("{}: two bases set '{}': {} and {}\nKeep it in one of them.",
                           name.origin.text(), key, other->origin.text(), value.origin.text());
        }
        inherited[key] = std::move(value);
      }
    }
    chain_.pop_back();
    return {std::move(inherited), Origin(child.string())};
  }

  Node load_base(const Node& name, const fs::path& child) {
    const std::string where = name.origin.text();
    const auto* written = name.get_if<std::string>();
    if (!written) throw InputError("{}: _base_ names files, not {}", where, describe(name));
    const std::string text = unescape_variables(*written).value_or(*written);
    const auto colons = text.find("::");
    if (colons == std::string::npos) {
      return load(admit(child.parent_path() / expand_home(text), where));
    }
    if (const auto shipped = find_shipped(text, where)) return load(admit(*shipped, where));
    const std::string toolbox = text.substr(0, colons);
    ++toolbox_depth_;
    Node base = load(admit(find_in_toolbox(toolbox, text.substr(colons + 2), where), where));
    --toolbox_depth_;
    mark_scope(base, toolbox);
    return base;
  }

  fs::path admit(fs::path path, const std::string& where) {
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
  PythonReader python_;
  HelperVariables helpers_;
  int toolbox_depth_ = 0;
};

}  // namespace

Node LoadedConfig::settings() const {
  if (!idle_variables.empty()) throw InputError("{}", fmt::join(idle_variables, "\n"));
  Node::Map sections;
  for (const auto& [key, value] : std::get<Node::Map>(tree.value)) {
    if (is_section(key)) sections[key] = value;
  }
  return {std::move(sections), tree.origin};
}

LoadedConfig load_config_file(const fs::path& path, const std::vector<Override>& overrides) {
  Inheritance inheritance;
  const fs::path file = find_shipped(path.string(), path.string()).value_or(path);
  const Node written = inheritance.load(file);
  if (is_python(path) && std::get<Node::Map>(written.value).empty()) {
    throw InputError("{}: the config is empty", path.string());
  }
  LoadedConfig config = inheritance.resolve(written, file, overrides);
  // A config saved in format 1 may have variables that overrides had outdated. They are no mistake
  // of the user's.
  if (!config.idle_variables.empty() && is_record_of_a_run(file)) config.idle_variables.clear();
  return config;
}

Node load_config(const fs::path& path, const std::vector<Override>& overrides) {
  return load_config_file(path, overrides).tree;
}

LoadedConfig load_config_text(const std::string& yaml, const std::string& source,
                              const std::vector<Override>& overrides) {
  Inheritance inheritance;
  return inheritance.resolve(inheritance.read(yaml, source), source, overrides);
}

void give_usual_work_dir(Node& config, const fs::path& file) {
  if (const Node* own = config.child("work_dir"); own && !own->is_null()) return;
  std::string stem = file.stem();
  if (stem.starts_with(kShippedPrefix)) stem.erase(0, kShippedPrefix.size());
  apply_overrides(config, {{"work_dir", {"work_dirs/" + stem, config.origin}}});
}

Node parse_resolved_config(const std::string& yaml, const std::string& source) {
  return expand_variables(require_mapping(parse_yaml_config(yaml, Origin(source)), source)).root;
}

}  // namespace keel
