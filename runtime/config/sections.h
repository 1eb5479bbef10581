#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// The top-level keys that mean something to Keel or MMEngine. Other keys are helper variables.
const std::vector<std::string>& section_names();
bool is_section(std::string_view key);

/// Whether the dotted `path` is `parent` or lies below it.
bool is_under(std::string_view path, std::string_view parent);

}  // namespace keel
