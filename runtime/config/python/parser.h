#pragma once

#include <filesystem>
#include <string_view>

#include "runtime/config/python/syntax.h"

namespace keel::python {

/// Parses a whole file. Throws InputError for what is not Python, or is more than a config needs.
Program parse(std::string_view text, const std::filesystem::path& path);

}  // namespace keel::python
