// Unicode, through ICU. Nothing here depends on the locale.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace keel {

struct CodePoint {
  char32_t code;
  /// In bytes. It is 0 where the bytes are not UTF-8.
  std::size_t length;
};

/// `text` must not be empty.
CodePoint first_code_point(std::string_view text);
bool is_utf8(std::string_view text);

/// Bytes that are not UTF-8 become U+FFFD.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

/// Converts from an encoding such as "GB2312". Returns nothing if ICU does not know it, or if the
/// bytes are not in it.
std::optional<std::string> to_utf8(std::string_view bytes, const std::string& encoding);
/// The encoding that a leading byte-order mark names, or else "UTF-8".
std::string marked_encoding(std::string_view bytes);

/// Case conversion as in Python, so `to_upper` turns "ß" into "SS".
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
/// A form that is equal for texts that differ only in case, or in how their accents are encoded.
std::string fold_case(std::string_view text);

/// `composed` joins accents to their letters (NFC), if that makes the text shorter. `decomposed`
/// separates them (NFD).
std::string composed(std::string_view text);
std::string decomposed(std::string_view text);

bool is_control(char32_t code);
bool is_space(char32_t code);

}  // namespace keel
