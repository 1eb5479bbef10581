#include "runtime/core/unicode.h"

#include <algorithm>
#include <array>
#include <bit>
#include <locale>
#include <stdexcept>

namespace keel {
namespace {

// The first code point that takes each number of bytes.
constexpr std::array<char32_t, 5> kFirstOfLength{0, 0, 0x80, 0x800, 0x10000};

const std::ctype<wchar_t>& letters() {
  static const std::locale locale = [] {
    try {
      return std::locale("C.UTF-8");
    } catch (const std::runtime_error&) {
      return std::locale::classic();
    }
  }();
  return std::use_facet<std::ctype<wchar_t>>(locale);
}

}  // namespace

CodePoint first_code_point(std::string_view text) {
  constexpr CodePoint kInvalid{0xfffd, 0};
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return {byte(0), 1};
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (length < 2 || length > 4 || length > text.size()) return kInvalid;
  char32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return kInvalid;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kFirstOfLength[length] || code > 0x10ffff || surrogate) return kInvalid;
  return {code, length};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = first_code_point(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const auto [code, length] = first_code_point(text);
    codes += code;
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return codes;
}

std::string encode_utf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t code : text) {
    const auto length = static_cast<unsigned>(std::ranges::upper_bound(kFirstOfLength, code) -
                                              kFirstOfLength.begin() - 1);
    const unsigned mark = length == 1 ? 0 : 0xf00U >> length;
    bytes += static_cast<char>(mark | code >> 6 * (length - 1));
    for (unsigned rest = length - 1; rest-- > 0;) {
      bytes += static_cast<char>(0x80U | (code >> 6 * rest & 0x3fU));
    }
  }
  return bytes;
}

std::u32string to_lower(std::u32string text) {
  const auto& cases = letters();
  for (char32_t& code : text) {
    code = static_cast<char32_t>(cases.tolower(static_cast<wchar_t>(code)));
  }
  return text;
}

std::u32string to_upper(std::u32string text) {
  const auto& cases = letters();
  for (char32_t& code : text) {
    code = static_cast<char32_t>(cases.toupper(static_cast<wchar_t>(code)));
  }
  return text;
}

}  // namespace keel
