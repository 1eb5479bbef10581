#include "runtime/config/scalar.h"

#include <limits>

#include "runtime/core/text.h"

namespace keel {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// `text` as std::from_chars wants it, or empty if it does not start like a number.
std::string bare_number(std::string_view text) {
  std::string result = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || (!is_digit(text[0]) && text[0] != '.')) return {};
  if (text.size() > 1 && text[0] == '0' && (is_digit(text[1]) || text[1] == '_')) return {};
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Only groups of three, so that a folder named 2024_01 stays text.
    const std::string_view rest = text.substr(i + 1);
    const bool groups_digits =
        text[i] == '_' && std::min(rest.find_first_not_of("0123456789"), rest.size()) == 3;
    if (!groups_digits) result += text[i];
  }
  return result;
}

}  // namespace

Node parse_scalar(std::string_view text, const Origin& origin) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::string word = lower_case(text);
  if (word.empty() || word == "~" || word == "null" || text == "None") return {{}, origin};
  if (word == "true" || word == "false") return {word == "true", origin};
  if (word == ".inf" || word == "+.inf") return {kInfinity, origin};
  if (word == "-.inf") return {-kInfinity, origin};
  const std::string number = bare_number(text);
  if (const auto integer = parse_number<std::int64_t>(number)) return {*integer, origin};
  if (const auto real = parse_number<double>(number)) return {*real, origin};
  return {std::string(text), origin};
}

}  // namespace keel
