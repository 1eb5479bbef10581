#pragma once

#include <string>

#include "runtime/config/node.h"
#include "runtime/core/json.h"

namespace keel {

/// YAML that Keel and MMEngine both read back as the same tree, but for the secrets in its URLs.
std::string to_yaml(const Node& node);

/// Like `to_yaml`, on one line.
std::string to_inline_yaml(const Node& node);

Json as_json(const Node& node);

}  // namespace keel
