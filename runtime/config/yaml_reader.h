#pragma once

#include <set>
#include <string>

#include "runtime/config/node.h"

namespace keel {

/// Parses one YAML document, with anchors, `<<` merges and the `!!python/tuple` tags that
/// MMEngine's `Config.dump` writes. Any other tag that names Python code is an InputError.
Node parse_yaml_config(const std::string& text, const Origin& source);
/// This overload also adds to `aliased` each top-level key that holds an anchor which some alias
/// uses.
Node parse_yaml_config(const std::string& text, const Origin& source,
                       std::set<std::string>& aliased);

}  // namespace keel
