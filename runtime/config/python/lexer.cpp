#include "runtime/config/python/lexer.h"

#include <array>

#include "runtime/config/python/string_literal.h"
#include "runtime/config/python/substitutions.h"

namespace keel::python {
namespace {

using TokenKind = Token::Kind;

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
     "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
     "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
     "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});

constexpr auto kLongSymbols = std::to_array<std::string_view>(
    {"**=", "//=", "**", "//", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "%=", "|=", "<<",
     ">>", ":="});

constexpr std::string_view kOpening = "([{";
constexpr std::string_view kClosing = ")]}";

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f'; }

// The spaces, quotes and commas that come with text from a web page or an East Asian keyboard.
bool starts_with_foreign_punctuation(std::string_view text) {
  return text.starts_with("\xc2") || text.starts_with("\xe2") || text.starts_with("\xe3\x80") ||
         text.starts_with("\xef");
}

class Lexer {
 public:
  explicit Lexer(const Scanner& scanner) : scanner_(scanner) {}

  std::vector<Token> run() && {
    while (!scanner_.at_end()) read_statement_line();
    tokens_.push_back({.kind = TokenKind::end, .line = scanner_.line()});
    return std::move(tokens_);
  }

 private:
  void read_statement_line() {
    const std::size_t indent = scanner_.take_while(is_blank).size();
    const std::size_t before = tokens_.size();
    for (skip_space(); !scanner_.at_end() && scanner_.peek() != '\n'; skip_space()) {
      const Scanner start = scanner_;
      Token& token = tokens_.emplace_back(read_token());
      token.line = start.line();
      token.indent = indent;
      scanner_.count_tokens(1 + token.fields.size() +
                            (start.rest().size() - scanner_.rest().size()) / 64);
    }
    if (!open_.empty()) {
      open_.back().fail(fmt::format("the '{}' here is never closed", open_.back().peek()));
    }
    if (tokens_.size() > before) {
      tokens_.push_back({.kind = TokenKind::newline, .line = scanner_.line()});
    }
    scanner_.take();
  }

  void skip_space() {
    do {
      scanner_.take_while(is_blank);
      if (scanner_.peek() == '#') scanner_.take_while([](char c) { return c != '\n'; });
    } while (scanner_.accept("\\\n") || (!open_.empty() && scanner_.accept("\n")));
  }

  Token read_token() {
    if (auto text = take_string(scanner_)) {
      return {TokenKind::string, std::move(text->pattern), std::move(text->fields)};
    }
    if (auto text = take_substitution(scanner_)) return {TokenKind::pasted, *std::move(text)};
    if (auto path = take_base_reference(scanner_)) return {TokenKind::reference, *std::move(path)};
    const char c = scanner_.peek();
    if (is_digit(c) || (c == '.' && is_digit(scanner_.peek(1)))) return read_number();
    return is_word_character(c) || !is_ascii(c) ? read_word() : read_symbol();
  }

  Token read_number() {
    std::string text(scanner_.take_while([](char c) { return is_word_character(c) || c == '.'; }));
    const bool in_exponent = (text.ends_with('e') || text.ends_with('E')) &&
                             text.find_first_of("xX") == std::string::npos;
    if (in_exponent && (scanner_.peek() == '-' || scanner_.peek() == '+')) {
      text += scanner_.take();
      text += scanner_.take_while(is_word_character);
    }
    return {TokenKind::number, text};
  }

  Token read_word() {
    std::string word(scanner_.take_while(is_word_character));
    while (!is_ascii(scanner_.peek())) {
      const std::string_view letters = take_non_ascii(scanner_);
      if (starts_with_foreign_punctuation(letters)) {
        scanner_.fail(fmt::format(
            "'{:.8}' is not part of Python\nType the space or punctuation mark in ASCII.",
            letters));
      }
      word.append(letters).append(scanner_.take_while(is_word_character));
    }
    return {std::ranges::count(kKeywords, word) > 0 ? TokenKind::symbol : TokenKind::name, word};
  }

  Token read_symbol() {
    for (const std::string_view symbol : kLongSymbols) {
      if (scanner_.accept(symbol)) return {TokenKind::symbol, std::string(symbol)};
    }
    const char c = scanner_.peek();
    if (kOpening.find(c) != std::string_view::npos) open_.push_back(scanner_);
    if (const auto kind = kClosing.find(c); kind != std::string_view::npos) {
      if (open_.empty()) scanner_.fail(fmt::format("this '{}' closes nothing", c));
      if (const Scanner& opening = open_.back(); opening.peek() != kOpening[kind]) {
        scanner_.fail(fmt::format("this '{}' does not match the '{}' on line {}", c, opening.peek(),
                                  opening.line()));
      }
      open_.pop_back();
    }
    return {TokenKind::symbol, std::string(scanner_.take())};
  }

  Scanner scanner_;
  std::vector<Token> tokens_;
  std::vector<Scanner> open_;  // At each bracket that is not closed yet.
};

}  // namespace

std::vector<Token> tokenize(std::string_view text, Source& source, int first_line) {
  return Lexer(Scanner(text, source, first_line)).run();
}

}  // namespace keel::python
