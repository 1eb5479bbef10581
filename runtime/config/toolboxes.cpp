#include "runtime/config/toolboxes.h"

#include <cstdlib>

#include <dlfcn.h>

#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

std::vector<fs::path> config_folders(const std::string& toolbox) {
  const char* search_path = std::getenv("KEEL_CONFIG_PATH");
  std::vector<fs::path> folders;
  for (const std::string_view entry : split(search_path ? search_path : "", ':')) {
    if (entry.starts_with(toolbox + "=")) {
      folders.push_back(expand_home(std::string(entry.substr(toolbox.size() + 1))));
      continue;
    }
    const fs::path root = expand_home(std::string(entry));
    if (std::error_code absent; !entry.empty() && fs::is_directory(root / toolbox, absent)) {
      folders.insert(folders.end(), {root / toolbox / ".mim/configs", root / "configs"});
    }
  }
  return folders;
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
  std::vector<std::string> tried;
  for (const fs::path& folder : config_folders(toolbox)) {
    if (std::error_code absent; fs::is_regular_file(folder / name, absent)) return folder / name;
    tried.push_back(folder.string());
  }
  throw InputError(
      "{0}: the base {1}::{2} is not in {3}\n"
      "Set KEEL_CONFIG_PATH to the site-packages folder or the repository that holds {1}, or to "
      "{1}=FOLDER for a folder of its configs.",
      where, toolbox, name,
      tried.empty() ? "any known folder" : fmt::to_string(fmt::join(tried, " or ")));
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
