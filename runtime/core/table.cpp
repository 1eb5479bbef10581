#include "runtime/core/table.h"

#include <algorithm>
#include <cmath>

#include <spdlog/fmt/fmt.h>

namespace keel {

std::string Table::text() const {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = title;
  for (const auto& row : rows) {
    text += fmt::format("\n{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
  }
  return text;
}

std::string format_score(double score, int decimals) {
  return std::isnan(score) ? "undefined" : fmt::format("{:.{}f}", score, decimals);
}

}  // namespace keel
