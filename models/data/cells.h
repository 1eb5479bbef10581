// Lines of cells, as spreadsheets write them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// A separator within a quoted cell parts nothing. The cells keep their quotes and spaces.
std::vector<std::string_view> split_cells(std::string_view line, char separator);
/// The first of `candidates` in the line, or if it has none, the first candidate.
char find_separator(std::string_view line, std::string_view candidates);
/// Whether it has only separators, as a spreadsheet's empty row does.
bool is_empty_row(std::string_view line);

/// Whether it is in double quotes, once it is trimmed.
bool is_quoted(std::string_view cell);
/// What such a cell holds, where a quote is written twice or after a backslash. Any other is as it
/// is.
std::string unquoted(std::string_view cell);

}  // namespace keel
