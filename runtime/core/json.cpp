#include "runtime/core/json.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr int kMaxDepth = 64;

bool fits_depth(const Json& value, int levels) {
  if (!value.is_structured()) return true;
  return levels > 0 &&
         std::ranges::all_of(value, [&](const Json& item) { return fits_depth(item, levels - 1); });
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) throw InputError("{}: not valid JSON", source);
  if (!fits_depth(value, kMaxDepth)) {
    throw InputError("{}: nested more than {} levels deep", source, kMaxDepth);
  }
  return value;
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json scalars_to_json(const Scalars& scalars) {
  Json json = Json::array();
  for (const auto& [name, value] : scalars) {
    const Json number = std::isfinite(value) ? Json(value) : Json(format_scalar(value));
    json.push_back(Json::array({name, number}));
  }
  return json;
}

Scalars scalars_from_json(const Json& json) {
  Scalars scalars;
  for (const Json& entry : json) {
    const Json& value = entry.at(1);
    scalars[entry.at(0).get<std::string>()] =
        value.is_string() ? parse_number<double>(value.get<std::string>()).value_or(NAN)
                          : value.get<double>();
  }
  return scalars;
}

}  // namespace keel
