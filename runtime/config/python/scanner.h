#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string_view>

#include "runtime/config/node.h"

namespace keel::python {

inline constexpr std::size_t kMaxTokens = 500'000;

/// The file that some source text belongs to.
struct Source {
  std::filesystem::path path;
  Origin origin{path.string()};
  /// The number of tokens so far, including those inside f-strings and substitutions.
  std::size_t tokens = 0;
  /// The first `{{...}}` that stands for something.
  std::optional<Origin> substitution{};
};

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
inline bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// A position in source text, which knows its line.
class Scanner {
 public:
  Scanner(std::string_view text, Source& source, int line)
      : rest_(text), source_(&source), line_(line) {}

  bool at_end() const { return rest_.empty(); }
  /// Zero past the end.
  char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  std::string_view rest() const { return rest_; }
  Source& source() const { return *source_; }
  int line() const { return line_; }

  std::string_view take(std::size_t count = 1) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  std::string_view take_while(const auto& predicate) {
    return take(std::ranges::find_if_not(rest_, predicate) - rest_.begin());
  }

  /// Takes `text` if it comes next.
  bool accept(std::string_view text) {
    return rest_.starts_with(text) && !take(text.size()).empty();
  }

  void count_tokens(std::size_t count) {
    source_->tokens += count;
    if (source_->tokens > kMaxTokens) {
      fail(fmt::format("the file passes the limit of {} tokens here", kMaxTokens));
    }
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("{}: {}", source_->origin.at_line(line_).text(), problem);
  }

 private:
  std::string_view rest_;
  Source* source_;
  int line_;
};

}  // namespace keel::python
