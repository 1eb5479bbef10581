#pragma once

#include <string_view>

#include "runtime/config/node.h"

namespace keel {

inline constexpr std::string_view kBaseKey = "_base_";
inline constexpr std::string_view kDeleteKey = "_delete_";

/// Lays `child` over `base` by MMEngine's rules: mappings merge, anything else replaces, and a
/// mapping with `_delete_: true` replaces too. A mapping laid over a `${variable}` keeps that
/// variable under `_base_`, to be merged once variables are expanded.
void merge(Node& base, Node child);

}  // namespace keel
