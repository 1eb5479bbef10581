#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace keel {

struct CodePoint {
  char32_t code;
  /// In bytes. It is 0 where the bytes are not UTF-8.
  std::size_t length;
};
/// Of a text that is not empty.
CodePoint first_code_point(std::string_view text);

bool is_utf8(std::string_view text);
/// A byte that is not UTF-8 becomes U+FFFD.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

/// Letter by letter, in every script where the system has the locale C.UTF-8, and else in ASCII.
std::u32string to_lower(std::u32string text);
std::u32string to_upper(std::u32string text);

}  // namespace keel
