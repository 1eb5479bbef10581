#include "runtime/config/registry.h"

#include "runtime/core/text.h"

namespace keel {
namespace {

std::string_view scope_of(std::string_view type) {
  const auto dot = type.rfind('.');
  return dot == std::string_view::npos ? "" : type.substr(0, dot);
}

bool is_shared_scope(std::string_view scope) {
  return scope.empty() || scope == "mmengine" || scope == "mmcv" || scope == "keel";
}

}  // namespace

std::string_view unscoped(std::string_view type) { return type.substr(type.rfind('.') + 1); }

void Registry::add_entry(std::string_view kind, std::string_view name, std::any factory) {
  for (const Entry& entry : entries_) {
    if (entry.kind == kind && entry.qualified_name() == name) {
      throw InternalError("the {} '{}' is registered twice", kind, name);
    }
  }
  entries_.push_back({std::string(kind), std::string(scope_of(name)), std::string(unscoped(name)),
                      std::move(factory)});
}

const Registry::Entry& Registry::resolve(std::string_view kind, const Options& options,
                                         std::string_view default_type) const {
  if (const auto scope = options.find<std::string>("_scope_")) options.set_scope(*scope);
  const std::string type = default_type.empty() ? options.get<std::string>("type")
                                                : options.get_or("type", std::string(default_type));
  const std::string_view scope = scope_of(type).empty() ? options.scope() : scope_of(type);

  // Where the config names no scope, a component's parts are from its own toolbox.
  const auto chosen = [&](const Entry& entry) -> const Entry& {
    if (is_shared_scope(options.scope())) options.set_scope(entry.scope);
    return entry;
  };

  const Entry* shared = nullptr;
  std::vector<const Entry*> elsewhere;
  std::vector<std::string> names;
  bool scope_is_known = is_shared_scope(scope) || scope_of(type).empty();
  for (const Entry& entry : entries_) {
    scope_is_known = scope_is_known || entry.scope == scope;
    if (entry.kind != kind) continue;
    names.push_back(entry.name);
    if (entry.name != unscoped(type)) continue;
    if (entry.scope == scope) return chosen(entry);
    if (entry.scope.empty()) {
      shared = &entry;
    } else {
      elsewhere.push_back(&entry);
    }
  }
  if (shared && scope_is_known) return *shared;
  // Toolboxes give one name different defaults, so a stated scope is never swapped for another.
  if (is_shared_scope(scope) && elsewhere.size() == 1) return chosen(*elsewhere.front());

  if (shared) elsewhere.push_back(shared);
  if (elsewhere.empty()) {
    throw InputError("{}: unknown {} '{}' in {}\n{}", options.where("type"), kind, type,
                     options.path(), suggest(unscoped(type), names));
  }
  names.clear();
  for (const Entry* entry : elsewhere) names.push_back(entry->qualified_name());
  throw InputError("{}: the {} '{}' is not in the scope '{}'\nName it in full: {}.",
                   options.where("type"), kind, unscoped(type), scope, fmt::join(names, " or "));
}

}  // namespace keel
