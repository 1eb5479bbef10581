#include "models/text/icdar_lines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "models/data/cells.h"
#include "models/text/geos.h"
#include "models/text/reading.h"
#include "runtime/core/text.h"

namespace keel::text {
namespace {

constexpr std::size_t kQuad = 8;

// A group of digits such as "000" or "05" is part of a text.
bool has_leading_zero(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && cell[1] != '.';
}

// Whether the outline does not cross itself, and goes on from its first four corners in steps like
// theirs.
bool is_plausible(const Polygon& outline) {
  const auto step = [&](std::size_t i) {
    return std::hypot(outline[i].x - outline[i - 1].x, outline[i].y - outline[i - 1].y);
  };
  const double reach = (outline.size() == 5 ? 1 : 4) * std::max({step(1), step(2), step(3)});
  for (std::size_t i = 4; i < outline.size(); ++i) {
    if (!std::isfinite(step(i)) || step(i) > reach) return false;
  }
  return is_simple(outline);
}

// How many of the line's leading `numbers` are coordinates.
std::size_t infer_coordinates(std::span<const double> numbers,
                              std::span<const std::string_view> cells) {
  const auto digits = std::ranges::find_if(cells.subspan(kQuad), has_leading_zero) - cells.begin();
  const std::size_t most = std::min<std::size_t>(numbers.size(), digits) / 2 * 2;
  // Two numbers that end the line are a price or a sum.
  if (most == kQuad || cells.size() == kQuad + 2) return kQuad;
  for (const std::size_t count : {most, most - 2}) {
    if (count > kQuad + 2 && is_plausible(polygon_from(numbers.first(count)))) return count;
  }
  const bool is_in_thousands =
      numbers.size() == cells.size() &&
      std::ranges::all_of(cells.subspan(kQuad + 1), [](auto cell) { return cell.size() == 3; });
  if (is_in_thousands || (most == kQuad + 2 && !is_plausible(polygon_from(numbers.first(most))))) {
    return kQuad;
  }
  throw InputError(
      "the numbers after the fourth corner may be more corners, or the start of the text\nPut the "
      "text in double quotes, or give the dataset `corners: four` or `corners: all`.");
}

// ICDAR MLT names the script before the text.
std::string_view without_script(std::string_view text) {
  static constexpr auto kScripts =
      std::to_array<std::string_view>({"Arabic", "Bangla", "Chinese", "Hindi", "Japanese", "Korean",
                                       "Latin", "Mixed", "None", "Symbols", "null"});
  const std::size_t comma = text.find(',');
  const bool has_script = comma != std::string_view::npos &&
                          std::ranges::count(kScripts, trim(text.substr(0, comma))) > 0;
  return has_script ? text.substr(comma + 1) : text;
}

}  // namespace

Region parse_icdar_line(std::string_view line, CornerCount count) {
  const char separator = find_separator(line, ",;\t");
  std::vector<std::string_view> cells = split_cells(line, separator);
  std::vector<double> numbers;
  for (std::string_view& cell : cells) cell = trim(cell);
  const bool is_all_quoted = std::ranges::all_of(cells, is_quoted);
  for (const std::string_view cell : cells) {
    const bool is_corner = is_all_quoted && numbers.size() + 1 < cells.size();
    const auto number = parse_number<double>(is_corner ? unquoted(cell) : cell);
    if (!number) break;
    numbers.push_back(*number);
  }
  if (numbers.size() < kQuad) {
    throw InputError("must be x1,y1,x2,y2,x3,y3,x4,y4 and then the text, not '{:.80}'", line);
  }
  if (numbers.size() > 2 * kMaxCorners) throw InputError("has more than {} corners", kMaxCorners);

  std::size_t coordinates = kQuad;
  const bool has_quoted_text =
      numbers.size() < cells.size() && cells[numbers.size()].starts_with('"');
  if (count == CornerCount::all || (count == CornerCount::inferred && has_quoted_text)) {
    coordinates = numbers.size() / 2 * 2;
  } else if (count == CornerCount::inferred) {
    coordinates = infer_coordinates(numbers, cells);
  }

  std::string_view rest = line;
  for (std::size_t i = 0; i < coordinates; ++i) {
    rest.remove_prefix(std::min(rest.find(separator), rest.size() - 1) + 1);
  }
  const std::string text = unquoted(without_script(rest));
  if (const char* flaw = flaw_of_label(text)) throw InputError("the text {}", flaw);
  // A last cell of "###" marks an illegible text, whatever columns come before it.
  const bool is_illegible = cells.size() > coordinates && unquoted(cells.back()) == "###";
  return {polygon_from(std::span(numbers).first(coordinates)), text, is_illegible};
}

}  // namespace keel::text
