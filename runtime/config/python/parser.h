#pragma once

#include <string_view>

#include "runtime/config/python/scanner.h"
#include "runtime/config/python/syntax.h"

namespace keel::python {

/// Parses a whole file. Throws InputError for what is not Python, or is more than a config needs.
Block parse(std::string_view text, Source& source);

}  // namespace keel::python
