#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "runtime/core/json.h"

namespace keel {

/// What annotations know an image or a class by: a number, or in some tools' files a text.
using JsonId = std::variant<std::int64_t, std::string>;

/// As JSON, so that 7 and "7" can be told apart.
inline std::string to_text(const JsonId& id) {
  const auto* number = std::get_if<std::int64_t>(&id);
  return number ? std::to_string(*number) : json_text(std::get<std::string>(id));
}

}  // namespace keel
