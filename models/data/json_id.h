#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "runtime/core/json.h"

namespace keel {

/// The id of an image or a class in annotations: a number, or in some tools' files a string.
using JsonId = std::variant<std::int64_t, std::string>;

/// The id written as JSON, so that 7 and "7" can be told apart.
inline std::string to_text(const JsonId& id) {
  const auto* number = std::get_if<std::int64_t>(&id);
  return number ? std::to_string(*number) : json_text(std::get<std::string>(id));
}

}  // namespace keel
