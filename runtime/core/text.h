#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/named.h"

namespace keel {

std::string_view trim(std::string_view text);
/// For keywords and file extensions: it changes only ASCII. For users' text, see `to_lower` in
/// unicode.h.
std::string lower_case(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// The number that the whole of `text` spells, if any.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Edits (insert, delete, replace, swap two neighbours) between two names, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// The candidate that `name` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& candidates);

/// "Did you mean 'x'?" if a candidate is close, and otherwise the list of candidates.
std::string suggest(std::string_view name, const std::vector<std::string>& candidates);

/// "a, b, c and 7 more".
std::string abridged(const std::vector<std::string>& names, std::size_t most = 12);

/// `text` as valid UTF-8 that cannot drive a terminal: other bytes become `\xNN`.
std::string printable(std::string_view text);

/// Like `printable`, but keeps line breaks and indents the lines after the first, so that none
/// can pass for a message of its own. It also hides the secrets in URLs.
std::string printable_message(std::string_view text);

/// `text` as one word of a command that the user may paste into a shell.
std::string shell_quoted(std::string_view text);

/// Four decimals, or an exponent where those would hide the value.
std::string format_scalar(double value);
/// "loss: 0.6931  lr: 1.0000e-04". With over 100 values, it shows the first and counts the rest.
std::string format_scalars(const Scalars& scalars);

/// "0:42" or "3:07:09".
std::string format_duration(double seconds);

/// "812 B" or "97.5 MiB".
std::string format_bytes(std::uintmax_t bytes);
/// Parses a positive size with its unit, from "B" to "TB" and "TiB".
std::optional<std::uintmax_t> parse_bytes(std::string_view text);

}  // namespace keel
