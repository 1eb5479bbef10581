#pragma once

#include <string_view>
#include <vector>

#include "runtime/config/python/lexer.h"

namespace keel::python {

/// Advice for a config that uses Python which the evaluator does not support.
inline constexpr std::string_view kHowToConvert =
    "Keel runs no code from a config. Write out the values, or have MMEngine do so:\n"
    "python -c \"from mmengine import Config; Config.fromfile('a.py').dump('a.yaml')\"";

/// The tokens that a parser has yet to take. Every failure is an InputError at the next token.
class TokenStream {
 public:
  /// `depth` is the nesting depth of the expression that contains the text, if any.
  TokenStream(std::string_view text, Source& source, int first_line = 1, int depth = 0)
      : tokens_(tokenize(text, source, first_line)), source_(source), depth_(depth) {}

  const Token& peek(std::size_t ahead = 0) const;
  const Token& take();
  bool at(Token::Kind kind) const { return peek().kind == kind; }
  bool at(std::string_view symbol, std::size_t ahead = 0) const;
  /// Takes the symbol if it comes next.
  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);

  Origin origin() const { return source_.origin.at_line(peek().line); }
  Source& source() const { return source_; }
  int depth() const { return depth_; }

  /// Calls `parse` one level deeper, within the limit.
  auto nested(const auto& parse) {
    check_depth(++depth_);
    auto result = parse();
    --depth_;
    return result;
  }
  void check_depth(int depth) const;

  [[noreturn]] void fail(std::string_view problem) const;
  /// Says what comes next in place of `wanted`, or that it is Python that Keel does not support.
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  std::vector<Token> tokens_;
  Source& source_;
  std::size_t next_ = 0;
  int depth_;
};

}  // namespace keel::python
