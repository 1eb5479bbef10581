#include "runtime/config/python/string_literal.h"

#include "runtime/config/python/substitutions.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

bool is_quote(char c) { return c == '\'' || c == '"'; }

std::string to_utf8(std::uint32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  std::string bytes;
  std::uint32_t room = 0x3f;  // In the first byte, which has a bit less for each one after it.
  for (; code > room; code >>= 6U, room >>= 1U) {
    bytes.insert(bytes.begin(), static_cast<char>(0x80U | (code & 0x3fU)));
  }
  return static_cast<char>(~(2 * room + 1) | code) + bytes;
}

class StringReader {
 public:
  StringReader(Scanner& scanner, bool raw, bool formatted)
      : scanner_(scanner), start_(scanner), raw_(raw), formatted_(formatted) {
    const std::string triple(3, scanner.peek());
    quote_ = scanner.take(scanner.rest().starts_with(triple) ? 3 : 1);
  }

  StringLiteral read() && {
    while (!scanner_.accept(quote_)) {
      if (const auto text = take_substitution(scanner_)) {
        append(*text);
      } else if (const auto path = take_base_reference(scanner_)) {
        scanner_.fail(fmt::format(
            "{{{{_base_.{0}}}}} cannot be part of a string\nWrite f'{{_base_.{0}}}'.", *path));
      } else if (scanner_.accept("\\")) {
        read_escape();
      } else if (formatted_ && (scanner_.peek() == '{' || scanner_.peek() == '}')) {
        read_brace();
      } else {
        append(take_character());
      }
    }
    return std::move(result_);
  }

 private:
  std::string_view take_character() {
    if (scanner_.at_end() || (scanner_.peek() == '\n' && quote_.size() == 1)) {
      start_.fail("the string that starts here has no closing quote");
    }
    return is_ascii(scanner_.peek()) ? scanner_.take() : take_non_ascii(scanner_);
  }

  void append(std::string_view text) {
    for (const char c : text) result_.pattern.append(c == '{' || c == '}' ? 2 : 1, c);
  }

  void read_escape() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    const char c = scanner_.peek();
    if (raw_) {
      append("\\");
      if (c == '\\' || c == '\n' || is_quote(c)) append(scanner_.take());
    } else if (const auto at = kLetters.find(c); at != std::string_view::npos) {
      scanner_.take();
      append(kMeanings.substr(at, 1));
    } else if (c >= '0' && c <= '7') {
      read_code(scanner_.rest().substr(0, 3).find_first_not_of("01234567"), 8);
    } else if (scanner_.accept("x")) {
      read_code(2, 16);
    } else if (scanner_.accept("u")) {
      read_code(4, 16);
    } else if (scanner_.accept("U")) {
      read_code(8, 16);
    } else if (c == 'N') {
      scanner_.fail("\\N{...} is not supported\nWrite the character itself.");
    } else if (!scanner_.accept("\n")) {
      append("\\");
    }
  }

  void read_code(std::size_t length, int base) {
    const std::string_view digits = scanner_.take(length == std::string_view::npos ? 3 : length);

    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    if (end != digits.data() + digits.size() || code == 0 || code > 0x10ffff ||
        (code >= 0xd800 && code < 0xe000)) {
      scanner_.fail(
          "an escape in this string stands for no character\n"
          "For a backslash, write two, or put r before the string.");
    }
    append(to_utf8(code));
  }

  void read_brace() {
    if (scanner_.accept("{{")) {
      append("{");
    } else if (scanner_.accept("}}")) {
      append("}");
    } else if (scanner_.peek() == '}') {
      scanner_.fail("this f-string has a '}' that closes nothing\nFor the character, write two.");
    } else {
      read_field();
    }
  }

  // The conversion and the format stay in the pattern. A format may have fields of its own.
  void read_field() {
    int open = 0;
    do {
      if (scanner_.rest().starts_with(quote_)) scanner_.fail("a '{' in this f-string has no '}'");
      const std::string_view character = take_character();
      result_.pattern += character;
      if (character == "}") --open;
      if (character == "{") {
        ++open;
        result_.fields.push_back(take_expression());
      }
    } while (open > 0);
  }

  std::string take_expression() {
    std::string text;
    int brackets = 0;
    char quote = 0;
    for (;; text += take_character()) {
      const char c = scanner_.peek();
      if (quote) {
        if (c == quote) quote = 0;
      } else if (is_quote(c)) {
        quote = c;
      } else if (brackets == 0 && (c == '}' || c == ':' || (c == '!' && scanner_.peek(1) != '='))) {
        return text;
      } else if (c == '(' || c == '[' || c == '{') {
        ++brackets;
      } else if (c == ')' || c == ']' || c == '}') {
        --brackets;
      }
    }
  }

  Scanner& scanner_;
  Scanner start_;
  bool raw_;
  bool formatted_;
  std::string_view quote_;
  StringLiteral result_;
};

}  // namespace

std::optional<StringLiteral> take_string(Scanner& scanner) {
  const std::string_view start = scanner.rest().substr(0, 3);
  const auto quote = start.find_first_of("'\"");
  if (quote == std::string_view::npos) return std::nullopt;
  const std::string prefix = lower_case(start.substr(0, quote));
  if (prefix == "b" || prefix == "br" || prefix == "rb") {
    scanner.fail("a config cannot hold bytes\nLeave out the b before the string.");
  }
  const bool both = prefix == "fr" || prefix == "rf";
  if (!both && !prefix.empty() && prefix != "r" && prefix != "f" && prefix != "u") {
    return std::nullopt;
  }
  scanner.take(quote);
  return StringReader(scanner, both || prefix == "r", both || prefix == "f").read();
}

std::string_view take_non_ascii(Scanner& scanner) {
  const std::string_view text = scanner.take_while([](char c) { return !is_ascii(c); });
  if (const std::string shown = printable(text); shown != text) {
    scanner.fail(fmt::format("'{:.40}' is not printable UTF-8\nSave the file as UTF-8.", shown));
  }
  return text;
}

}  // namespace keel::python
