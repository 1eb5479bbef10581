#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "runtime/config/node.h"

namespace keel {

struct Expansion {
  Node root;
  /// The top-level keys that some variable refers to.
  std::set<std::string> referenced;
  /// The full dotted paths that variables refer to.
  std::set<std::string> paths;
};

/// Replaces each `${path}` by the value at that dotted path from the root. Alone, it may stand for
/// a value of any type; within text, for text or a number. `$${` is a literal `${`. Also settles
/// what `merge` left open, and drops its markers.
Expansion expand_variables(const Node& root);

/// The paths of the variables in a config that is not expanded, whether or not they are defined.
std::set<std::string> variable_paths(const Node& node);

/// The path, if `node` is exactly one `${path}`.
std::optional<std::string> whole_variable(const Node& node);

/// Text that expands to `text`.
std::string escape_variables(std::string_view text);

/// What `text` expands to, or nothing if it has a variable.
std::optional<std::string> unescape_variables(std::string_view text);

}  // namespace keel
