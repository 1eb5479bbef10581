// Lines of cells, as spreadsheets write them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// Splits a line at each separator outside quotes. The cells keep their quotes and spaces.
std::vector<std::string_view> split_cells(std::string_view line, char separator);
/// The first of `candidates` in the line, or if it has none, the first candidate.
char find_separator(std::string_view line, std::string_view candidates);
/// Whether the line has only separators, as a spreadsheet's empty row does.
bool is_empty_row(std::string_view line);

/// Whether the cell is in double quotes, once it is trimmed.
bool is_quoted(std::string_view cell);
/// The text of a quoted cell, in which a quote is written twice or after a backslash. A cell
/// without quotes is returned unchanged.
std::string unquoted(std::string_view cell);

}  // namespace keel
