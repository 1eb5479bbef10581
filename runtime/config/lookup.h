#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"

namespace keel {

/// What the registry has for one `type`.
struct Lookup {
  /// Null if the type does not resolve.
  const Registry::Entry* entry = nullptr;
  /// That of the component's parts, or if there is no entry, the one that was searched.
  std::string scope{};
  /// In full, the names that it would resolve to in other scopes.
  std::vector<std::string> elsewhere{};
  /// Every name of the kind.
  std::vector<std::string> names{};
};

/// Looks in the scope that `type` names, or else in `scope`, and then among the shared names.
Lookup look_up(const Registry& registry, std::string_view kind, std::string_view type,
               std::string_view scope);

/// "mmdet" of "mmdet.ResNet".
std::string_view scope_of(std::string_view type);

}  // namespace keel
