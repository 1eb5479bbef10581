#include "runtime/core/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include "runtime/core/secrets.h"
#include "runtime/core/unicode.h"

namespace keel {
namespace {

// The length of the printable UTF-8 character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto [code, length] = first_code_point(text);
  return is_control(code) ? 0 : length;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  const std::string x = lower_case(a);
  const std::string y = lower_case(b);
  std::vector<std::size_t> before_last(y.size() + 1);
  std::vector<std::size_t> last(y.size() + 1);
  std::vector<std::size_t> row(y.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= x.size(); ++i) {
    std::swap(before_last, last);
    std::swap(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= y.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (x[i - 1] != y[j - 1])});
      if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& candidates) {
  std::optional<std::string> nearest;
  std::size_t limit = name.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    const auto [shorter, longer] = std::minmax({name.size(), candidate.size()});
    if (longer - shorter >= limit) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < limit) {
      limit = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggest(std::string_view name, const std::vector<std::string>& candidates) {
  if (const auto nearest = nearest_name(name, candidates)) {
    return fmt::format("Did you mean '{}'?", *nearest);
  }
  if (candidates.empty()) return "Nothing is expected here.";
  return fmt::format("Choose from: {}.", abridged(candidates, 40));
}

std::string abridged(const std::vector<std::string>& names, std::size_t most) {
  if (names.size() <= most) return fmt::to_string(fmt::join(names, ", "));
  const auto end = names.begin() + static_cast<std::ptrdiff_t>(most);
  return fmt::format("{} and {} more", fmt::join(names.begin(), end, ", "), names.size() - most);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string printable_message(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto line : split(text, '\n')) lines.push_back(printable(hide_secrets(line)));
  return fmt::to_string(fmt::join(lines, "\n  "));
}

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("_-+./:=@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return fmt::format("'{}'", fmt::join(split(text, '\''), R"('\'')"));
}

std::string format_scalar(double value) {
  if (std::isnan(value)) return "nan";  // Its sign means nothing.
  const double size = std::abs(value);
  if (size == 0 || (size >= 1e-3 && size < 1e6)) return fmt::format("{:.4f}", value);
  return fmt::format("{:.4e}", value);
}

std::string format_scalars(const Scalars& scalars) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : scalars) parts.push_back(name + ": " + format_scalar(value));
  if (parts.size() > 100) return fmt::format("{} and {} more", parts[0], parts.size() - 1);
  return fmt::to_string(fmt::join(parts, "  "));
}

std::string format_duration(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::optional<std::uintmax_t> parse_bytes(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const Named<double> units{{"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                            {"gb", 1e9},     {"tb", 1e12},    {"kib", 0x1p10},
                            {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const double* unit = units.find(lower_case(trim(text.substr(end))));
  const double bytes = parse_number<double>(text.substr(0, end)).value_or(0) * (unit ? *unit : 0);
  if (bytes < 1 || bytes > 0x1p60) return std::nullopt;
  return static_cast<std::uintmax_t>(bytes);
}

std::string format_bytes(std::uintmax_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (value < 1024) return fmt::format("{:.1f} {}", value, unit);
    value /= 1024;
  }
  return fmt::format("{:.1f} TiB", value);
}

}  // namespace keel
