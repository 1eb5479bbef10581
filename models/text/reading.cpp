#include "models/text/reading.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::text {

const char* flaw_of_label(std::string_view text) {
  static_assert(kMaxLabelBytes == 4096);
  if (text.size() > kMaxLabelBytes) return "is longer than the limit of 4096 bytes";
  return is_utf8(text) ? nullptr : "is not UTF-8";
}

std::string visible_label(std::string_view text) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (std::ranges::all_of(text, is_ascii)) return std::string(trim(text));
  std::u32string characters = decode_utf8(text);
  std::ranges::replace(characters, U'\u00a0', U' ');
  return composed(trim(encode_utf8(characters)));
}

std::string read_label(JsonReader& reader, JsonReader::Value value) {
  const std::string_view text = reader.text(value);
  if (const char* flaw = flaw_of_label(text)) reader.fail(flaw);
  return std::string(text);
}

Polygon read_polygon(JsonReader& reader, JsonReader::Value list) {
  const std::vector<double> coordinates = reader.flat_numbers(list, 2 * kMaxCorners);
  if (coordinates.empty() || coordinates.size() % 2 != 0) {
    reader.fail(fmt::format("must have pairs of x and y, not {} numbers", coordinates.size()));
  }
  return polygon_from(coordinates);
}

std::int64_t read_side(JsonReader& reader, JsonReader::Value value) {
  const double side = reader.number(value);
  if (side == -1) return 0;  // Some converters' mark for a size that they do not know.
  const bool fits = side >= 0 && side <= kMaxPixels;
  if (!fits) reader.fail(fmt::format("cannot be {}", side));
  return static_cast<std::int64_t>(side);
}

}  // namespace keel::text
