// The pieces that files of text annotations are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "models/data/json_reader.h"
#include "models/text/polygon.h"

namespace keel::text {

/// Far longer than a line of print.
inline constexpr std::size_t kMaxLabelBytes = 4096;

/// Why a text cannot be a label, or null.
const char* flaw_of_label(std::string_view text);
/// The label without the differences that no image can show: accents that are stored apart from
/// their letters, spaces that do not break, and spaces at the ends.
std::string visible_label(std::string_view text);

std::string read_label(JsonReader& reader, JsonReader::Value value);

/// Reads a polygon from a list of x, y, x, y and so on, or from a list of pairs.
Polygon read_polygon(JsonReader& reader, JsonReader::Value list);
/// Reads an image's height or width.
std::int64_t read_side(JsonReader& reader, JsonReader::Value value);

}  // namespace keel::text
