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
  /// The scope for the component's parts or, if there is no entry, the scope that was searched.
  std::string scope{};
  /// The full names that the type would resolve to in other scopes.
  std::vector<std::string> elsewhere{};
  /// Every registered name of this kind of component.
  std::vector<std::string> names{};
};

/// Looks in the scope that `type` names, or else in `scope`, and then among the shared names.
Lookup look_up(const Registry& registry, std::string_view kind, std::string_view type,
               std::string_view scope);

/// The scope in a type's name: "mmdet" for "mmdet.ResNet".
std::string_view scope_of(std::string_view type);

/// Whether the package is MMEngine, MMCV or one of the toolboxes that Keel has components of.
bool is_openmmlab(std::string_view package);

/// For a type that is not built by the registry: its name without the scope, unless that is some
/// other package's, whose class is only a namesake. If `toolbox` is given, no other one counts.
std::string_view upstream_name(std::string_view type, std::string_view toolbox = {});

}  // namespace keel
