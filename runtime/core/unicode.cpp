#include "runtime/core/unicode.h"

#include <cstdint>
#include <utility>

#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include "runtime/core/error.h"

namespace keel {
namespace {

std::int32_t icu_length(std::size_t size) {
  if (!std::in_range<std::int32_t>(size)) throw InputError("the text is over the limit of 2 GiB");
  return static_cast<std::int32_t>(size);
}

icu::StringPiece piece_of(std::string_view bytes) {
  return {std::data(bytes), icu_length(bytes.size())};
}

icu::UnicodeString from_utf8(std::string_view text) {
  return icu::UnicodeString::fromUTF8(piece_of(text));
}

std::string utf8_of(const icu::UnicodeString& text) {
  std::string bytes;
  text.toUTF8String(bytes);
  return bytes;
}

icu::UnicodeString normalized(const icu::UnicodeString& text,
                              const icu::Normalizer2* (*form)(UErrorCode&)) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = form(status);
  if (!normalizer) throw InternalError("ICU has no data: {}", u_errorName(status));
  return normalizer->normalize(text, status);
}

}  // namespace

CodePoint first_code_point(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::size_t length = 0;
  UChar32 code = 0;
  U8_NEXT(bytes, length, text.size(), code);  // NOLINT: it is ICU's code.
  return code < 0 ? CodePoint{0xfffd, 0} : CodePoint{static_cast<char32_t>(code), length};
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
  const icu::UnicodeString decoded = from_utf8(text);
  std::u32string codes(decoded.countChar32(), 0);
  UErrorCode status = U_ZERO_ERROR;
  decoded.toUTF32(reinterpret_cast<UChar32*>(codes.data()), icu_length(codes.size()), status);
  return codes;
}

std::string encode_utf8(std::u32string_view text) {
  return utf8_of(icu::UnicodeString::fromUTF32(reinterpret_cast<const UChar32*>(text.data()),
                                               icu_length(text.size())));
}

std::optional<std::string> to_utf8(std::string_view bytes, const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  const icu::StringPiece all = piece_of(bytes);
  const icu::UnicodeString text(all.data(), all.size(), converter.getAlias(), status);
  if (U_FAILURE(status)) return std::nullopt;
  return utf8_of(text);
}

std::string marked_encoding(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::StringPiece start = piece_of(bytes.substr(0, 4));
  const char* name = ucnv_detectUnicodeSignature(start.data(), start.size(), nullptr, &status);
  return name ? name : "UTF-8";
}

std::string to_lower(std::string_view text) {
  return utf8_of(from_utf8(text).toLower(icu::Locale::getRoot()));
}

std::string to_upper(std::string_view text) {
  return utf8_of(from_utf8(text).toUpper(icu::Locale::getRoot()));
}

std::string fold_case(std::string_view text) {
  return utf8_of(normalized(from_utf8(text), icu::Normalizer2::getNFKCCasefoldInstance));
}

// NFC also swaps some characters for others, as it does the ohm sign for an omega.
std::string composed(std::string_view text) {
  const icu::UnicodeString given = from_utf8(text);
  const icu::UnicodeString result = normalized(given, icu::Normalizer2::getNFCInstance);
  return result.countChar32() < given.countChar32() ? utf8_of(result) : std::string(text);
}

std::string decomposed(std::string_view text) {
  return utf8_of(normalized(from_utf8(text), icu::Normalizer2::getNFDInstance));
}

bool is_control(char32_t code) { return u_charType(static_cast<UChar32>(code)) == U_CONTROL_CHAR; }

bool is_space(char32_t code) { return u_isUWhiteSpace(static_cast<UChar32>(code)); }

}  // namespace keel
