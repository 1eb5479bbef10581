#pragma once

#include <string>

#include "runtime/config/node.h"

namespace keel {

/// Parses JSON, with `//` and `/* */` comments allowed.
Node parse_json_config(const std::string& text, const Origin& source);

}  // namespace keel
