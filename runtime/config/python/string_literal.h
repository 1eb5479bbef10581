#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/config/python/scanner.h"

namespace keel::python {

/// A string as a pattern for `str.format`, so that plain ones and f-strings can be joined:
/// `f'{a:.1f}' '{'` has the pattern `{:.1f}{{` and the one field `a`.
struct StringLiteral {
  std::string pattern{};
  /// The source text of the expressions.
  std::vector<std::string> fields{};
};

/// Takes a string, with its prefix, if one comes next. Escapes and substitutions are settled.
std::optional<StringLiteral> take_string(Scanner& scanner);

/// Takes the characters up to the next ASCII one, which must be valid UTF-8.
std::string_view take_non_ascii(Scanner& scanner);

}  // namespace keel::python
