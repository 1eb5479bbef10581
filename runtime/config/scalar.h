#pragma once

#include <string_view>

#include "runtime/config/node.h"

namespace keel {

/// The value of unquoted text in YAML or on the command line, in YAML's or Python's spelling:
/// `null`, `None`, `true`, `True`, `10_000`, `5e-4`. Anything else is text, `no` and `007` too,
/// since those are often class names.
Node parse_scalar(std::string_view text, const Origin& origin);

}  // namespace keel
