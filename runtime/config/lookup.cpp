#include "runtime/config/lookup.h"

#include <algorithm>
#include <array>

namespace keel {
namespace {

bool is_shared_scope(std::string_view scope) {
  return scope.empty() || scope == "mmengine" || scope == "mmcv" || scope == "keel";
}

// These toolboxes take precedence, so that a config without a scope keeps its meaning when another
// toolbox registers one of their names.
bool comes_first(const Registry::Entry* entry) {
  return entry->scope == "mmpretrain" || entry->scope == "mmdet";
}

}  // namespace

Lookup look_up(const Registry& registry, std::string_view kind, std::string_view type,
               std::string_view scope) {
  // Where the config names no scope, a component's parts are from its own toolbox.
  const auto chosen = [outer = scope](const Registry::Entry& entry) {
    return Lookup{&entry, is_shared_scope(outer) ? entry.scope : std::string(outer)};
  };
  if (!scope_of(type).empty()) scope = scope_of(type);
  Lookup result{.scope = std::string(scope)};
  const Registry::Entry* shared = nullptr;
  std::vector<const Registry::Entry*> elsewhere;
  bool scope_is_known = is_shared_scope(scope) || scope_of(type).empty();
  for (const Registry::Entry& entry : registry.entries()) {
    scope_is_known = scope_is_known || entry.scope == scope;
    if (entry.kind != kind) continue;
    result.names.push_back(entry.name);
    if (entry.name != unscoped(type)) continue;
    if (entry.scope == scope) return chosen(entry);
    if (entry.scope.empty()) {
      shared = &entry;
    } else {
      elsewhere.push_back(&entry);
    }
  }
  if (shared && scope_is_known) return chosen(*shared);
  // Toolboxes give one name different defaults, so a stated scope is never swapped for another.
  // That holds for a type that names MMCV too, which has namesakes of the toolboxes' transforms.
  const bool is_open = is_shared_scope(scope) && !is_openmmlab(scope_of(type));
  if (is_open && elsewhere.size() == 1) return chosen(*elsewhere.front());
  if (is_open && std::ranges::count_if(elsewhere, comes_first) == 1) {
    return chosen(**std::ranges::find_if(elsewhere, comes_first));
  }

  if (shared) elsewhere.push_back(shared);
  for (const Registry::Entry* entry : elsewhere) {
    result.elsewhere.push_back(entry->qualified_name());
  }
  return result;
}

std::string_view scope_of(std::string_view type) {
  const auto dot = type.rfind('.');
  return dot == std::string_view::npos ? "" : type.substr(0, dot);
}

bool is_openmmlab(std::string_view package) {
  static constexpr auto kPackages = std::to_array<std::string_view>(
      {"mmengine", "mmcv", "mmaction", "mmdet", "mmdet3d", "mmocr", "mmpretrain", "mmseg"});
  return std::ranges::count(kPackages, package) > 0;
}

std::string_view upstream_name(std::string_view type, std::string_view toolbox) {
  const std::string_view scope = scope_of(type);
  const bool is_upstreams =
      is_shared_scope(scope) || (toolbox.empty() ? is_openmmlab(scope) : scope == toolbox);
  return is_upstreams ? unscoped(type) : type;
}

}  // namespace keel
