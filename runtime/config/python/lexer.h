#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/python/scanner.h"

namespace keel::python {

struct Token {
  enum class Kind : std::uint8_t {
    name,
    symbol,  ///< An operator, a bracket or a keyword.
    number,
    string,     ///< `text` and `fields` are those of a StringLiteral.
    pasted,     ///< A substitution outside any string. `text` is the source of an expression.
    reference,  ///< `{{_base_.a.b}}`. `text` is "a.b".
    newline,    ///< The end of a statement's last line.
    end,
  };

  Kind kind;
  std::string text{};
  std::vector<std::string> fields{};
  int line = 0;
  /// The indentation of the statement's first line.
  std::size_t indent = 0;
};

/// Splits text whose lines end in `\n`. The last token is `end`. Throws InputError.
std::vector<Token> tokenize(std::string_view text, Source& source, int first_line = 1);

}  // namespace keel::python
