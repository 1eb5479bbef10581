#include "models/data/cells.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {

std::vector<std::string_view> split_cells(std::string_view line, char separator) {
  const std::vector<std::string_view> pieces = split(line, separator);
  const auto closes = [](std::string_view piece) { return trim(piece).ends_with('"'); };
  std::vector<std::string_view> cells;
  for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
    const auto first = piece;
    if (trim(*first).starts_with('"') && !is_quoted(*first)) {
      piece = std::find_if(first + 1, pieces.end(), closes);
    }
    if (piece == pieces.end()) {
      cells.insert(cells.end(), first, piece);
      break;
    }
    cells.emplace_back(first->data(), piece->data() + piece->size());
  }
  return cells;
}

char find_separator(std::string_view line, std::string_view candidates) {
  const std::size_t at = line.find_first_of(candidates);
  return at == std::string_view::npos ? candidates.front() : line[at];
}

bool is_empty_row(std::string_view line) {
  return line.find_first_not_of(",;| \t") == std::string_view::npos;
}

bool is_quoted(std::string_view cell) {
  cell = trim(cell);
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
}

std::string unquoted(std::string_view cell) {
  if (!is_quoted(cell)) return std::string(cell);
  cell = trim(cell).substr(1, trim(cell).size() - 2);
  std::string text;
  for (; !cell.empty(); cell.remove_prefix(1)) {
    if (cell.starts_with(R"("")") || cell.starts_with(R"(\")")) cell.remove_prefix(1);
    text += cell.front();
  }
  return text;
}

}  // namespace keel
