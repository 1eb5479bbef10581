#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "runtime/core/named.h"

namespace keel {

using Json = nlohmann::json;

/// Parses JSON that a program wrote. Throws InputError, naming `source`, if it is malformed or
/// nested more than 64 deep.
Json parse_json(std::string_view text, std::string_view source);

/// JSON text. Bytes that are not UTF-8, as file names may hold, become U+FFFD.
std::string json_text(const Json& value, int indent = -1);

/// Scalars as `[[name, value], ...]`, which keeps their order. JSON has no non-finite numbers, so
/// those are the texts "nan", "inf" and "-inf".
Json scalars_to_json(const Scalars& scalars);
Scalars scalars_from_json(const Json& json);

}  // namespace keel
