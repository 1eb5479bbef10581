#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/node.h"

namespace keel {

/// One setting from outside the file, such as `model.backbone.depth=50`.
struct Override {
  std::string path;
  Node value;
};

/// Parses `PATH=VALUE` as MMEngine's `--cfg-options` does: VALUE is a scalar, quoted text, or a
/// list as `a,b`, `[a,b]` or `(a,b)`, nested at will. `{a: b}` is a YAML mapping.
Override parse_override(std::string_view assignment);

/// Sets each path in a tree whose variables are not yet expanded, creating mappings on the way. A
/// path that leads through a `${variable}` changes that use of it alone.
void apply_overrides(Node& root, const std::vector<Override>& overrides);

}  // namespace keel
