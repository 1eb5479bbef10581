#include "runtime/config/toolboxes.h"

#include <cstdlib>

#include <dlfcn.h>

#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// An entry of KEEL_CONFIG_PATH that has a package.
struct SearchEntry {
  fs::path folder;
  bool is_of_configs;  // Otherwise the package is in the folder.
};

std::vector<SearchEntry> entries_with(const std::string& package) {
  const char* search_path = std::getenv("KEEL_CONFIG_PATH");
  std::vector<SearchEntry> entries;
  for (const std::string_view entry : split(search_path ? search_path : "", ':')) {
    if (entry.starts_with(package + "=")) {
      entries.push_back({expand_home(std::string(entry.substr(package.size() + 1))), true});
      continue;
    }
    const fs::path root = expand_home(std::string(entry));
    if (std::error_code absent; !entry.empty() && fs::is_directory(root / package, absent)) {
      entries.push_back({root, false});
    }
  }
  return entries;
}

// `base` is how the config names the file.
fs::path find_in_folders(const std::vector<fs::path>& folders, const fs::path& name,
                         const std::string& package, const std::string& base,
                         const std::string& where) {
  std::vector<std::string> tried;
  for (const fs::path& folder : folders) {
    if (std::error_code absent; fs::is_regular_file(folder / name, absent)) return folder / name;
    tried.push_back(folder.string());
  }
  throw InputError(
      "{0}: the base {2} is not in {3}\n"
      "Set KEEL_CONFIG_PATH to the site-packages folder or the repository that holds {1}, or to "
      "{1}=FOLDER for a folder of its configs.",
      where, package, base,
      tried.empty() ? "any known folder" : fmt::to_string(fmt::join(tried, " or ")));
}

// "a/b.py" for "a.b".
fs::path file_of_module(std::string module) {
  std::ranges::replace(module, '.', '/');
  return module + ".py";
}

}  // namespace

std::optional<fs::path> find_shipped(const std::string& name, const std::string& where) {
  if (!name.starts_with(kShippedPrefix)) return std::nullopt;
  static const char in_this_library = 0;
  Dl_info library{};
  dladdr(&in_this_library, &library);
  const fs::path folder = fs::weakly_canonical(fs::canonical(library.dli_fname).parent_path() /
                                               "../share/keel/configs");
  const std::string wanted = name.substr(kShippedPrefix.size());
  std::error_code absent;
  if (fs::is_regular_file(folder / wanted, absent)) return folder / wanted;
  std::vector<std::string> all;
  for (const fs::path& file : fs::recursive_directory_iterator(folder, absent)) {
    if (file.has_extension()) all.push_back(file.lexically_relative(folder));
  }
  std::ranges::sort(all, std::greater());
  throw InputError("{}: {} has no config '{}'\n{}", where, folder.string(), wanted,
                   suggest(wanted, all));
}

fs::path find_in_toolbox(const std::string& toolbox, const std::string& name,
                         const std::string& where) {
  std::vector<fs::path> folders;
  for (const auto& [folder, is_of_configs] : entries_with(toolbox)) {
    if (is_of_configs) {
      folders.push_back(folder);
    } else {
      folders.insert(folders.end(), {folder / toolbox / ".mim/configs", folder / "configs"});
    }
  }
  return find_in_folders(folders, name, toolbox, toolbox + "::" + name, where);
}

fs::path find_module(const std::string& module, const fs::path& child, const std::string& where) {
  if (const std::size_t dots = module.find_first_not_of('.'); dots > 0) {
    fs::path folder = child.parent_path();
    for (std::size_t level = 1; level < dots; ++level) folder /= "..";
    return folder / file_of_module(module.substr(dots));
  }
  const std::string package = module.substr(0, module.find('.'));
  if (package == module) {
    throw InputError("{0}: {1} is a package, not a base\nFor a file beside this one, write .{1}.",
                     where, module);
  }
  const std::string configs = package + ".configs.";
  const bool is_in_configs = module.starts_with(configs);
  std::vector<fs::path> folders;
  for (const auto& [folder, is_of_configs] : entries_with(package)) {
    if (is_in_configs) {
      folders.push_back(is_of_configs ? folder : folder / package / "configs");
    } else if (!is_of_configs) {
      folders.push_back(folder / package);
    }
  }
  const std::string name = module.substr(is_in_configs ? configs.size() : package.size() + 1);
  return find_in_folders(folders, file_of_module(name), package, module, where);
}

void mark_scope(Node& node, const std::string& toolbox) {
  if (auto* list = node.get_if<Node::List>()) {
    for (Node& item : *list) mark_scope(item, toolbox);
  } else if (auto* map = node.get_if<Node::Map>(); map && !map->contains("type")) {
    for (auto& [key, value] : *map) mark_scope(value, toolbox);
  } else if (map && (*map)["_scope_"].is_null()) {
    (*map)["_scope_"] = {toolbox, node.origin};
  }
}

}  // namespace keel
