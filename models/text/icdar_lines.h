#pragma once

#include <cstdint>
#include <string_view>

#include "models/text/record.h"

namespace keel::text {

/// How many corners a line's outline has. A text may start with numbers and commas too.
enum class CornerCount : std::uint8_t { inferred, four, all };

/// A line of ICDAR's annotations: the x and y of each corner, and then the text, with commas
/// between. Throws InputError if it is not that, or if it cannot be told where the text starts.
Region parse_icdar_line(std::string_view line, CornerCount count);

}  // namespace keel::text
