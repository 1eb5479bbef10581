#include "runtime/config/python/token_stream.h"

#include <array>

#include "runtime/config/python/syntax.h"

namespace keel::python {
namespace {

constexpr auto kUnsupported = std::to_array<std::string_view>(
    {"def",   "class",  "lambda",   "with", "while", "try", "raise", "return", "yield", "async",
     "await", "global", "nonlocal", "@",    "&",     "^",   "~",     "<<",     ">>",    ":="});

}  // namespace

const Token& TokenStream::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::take() {
  const Token& token = peek();
  ++next_;
  return token;
}

bool TokenStream::at(std::string_view symbol, std::size_t ahead) const {
  return peek(ahead).kind == Token::Kind::symbol && peek(ahead).text == symbol;
}

bool TokenStream::accept(std::string_view symbol) {
  if (!at(symbol)) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view symbol) {
  if (!accept(symbol)) fail_expecting(fmt::format("'{}'", symbol));
}

void TokenStream::check_depth(int depth) const {
  if (depth > kMaxSyntaxDepth) {
    fail(fmt::format("nested more than {} levels deep", kMaxSyntaxDepth));
  }
}

void TokenStream::fail(std::string_view problem) const {
  throw InputError("{}: {}", origin().text(), problem);
}

void TokenStream::fail_expecting(std::string_view wanted) const {
  const Token& token = peek();
  if (token.kind == Token::Kind::symbol && std::ranges::count(kUnsupported, token.text) > 0) {
    fail(fmt::format("`{}` is not supported in a config\n{}", token.text, kHowToConvert));
  }
  std::string found = fmt::format("'{:.40}'", token.text);
  if (at(Token::Kind::string)) found = "a string";
  if (at(Token::Kind::newline) || at(Token::Kind::end)) found = "the end of the line";
  fail(fmt::format("not valid Python: expected {}, and found {}", wanted, found));
}

}  // namespace keel::python
