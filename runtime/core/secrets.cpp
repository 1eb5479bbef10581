#include "runtime/core/secrets.h"

#include <algorithm>
#include <array>

namespace keel {
namespace {

constexpr std::string_view kSchemeEnd = "://";
constexpr std::size_t kNowhere = std::string_view::npos;

// The length of "user:password" at the start of what follows a scheme, or 0.
std::size_t credentials_length(std::string_view address) {
  const std::string_view authority = address.substr(0, address.find('/'));
  const std::size_t colon = authority.find(':');
  // A colon that starts no port is a password's, and that password may have a slash in it.
  const bool runs_on = colon != kNowhere && authority.find('@') == kNowhere &&
                       !authority.starts_with('[') &&
                       authority.find_first_not_of("0123456789", colon + 1) != kNowhere;
  std::size_t at = (runs_on ? address.substr(0, address.find('?')) : authority).rfind('@');
  if (runs_on && at == kNowhere) at = address.find('@');
  return at == kNowhere ? 0 : at;
}

// `parameters` starts with its '?' or '#'.
void append_parameters(std::string_view parameters, std::string& out) {
  static constexpr auto kHarmless = std::to_array<std::string_view>(
      {"dl=", "download=", "export=", "raw=", "ref=", "rev=", "revision=", "v=", "version="});
  while (!parameters.empty()) {
    const std::size_t end = std::min(parameters.find_first_of("&#", 1), parameters.size());
    const std::string_view parameter = parameters.substr(1, end - 1);
    const std::string_view key = parameter.substr(0, parameter.find('=') + 1);
    out += parameters.front();
    if (key == parameter || std::ranges::count(kHarmless, key) > 0) {
      out += parameter;
    } else {
      out.append(key).append(kHiddenSecret);
    }
    parameters.remove_prefix(end);
  }
}

void append_address(std::string_view address, std::string& out) {
  if (const std::size_t length = credentials_length(address); length > 0) {
    out += kHiddenSecret;
    address.remove_prefix(length);
  }
  const std::size_t end_of_path = std::min(address.find_first_of("?#"), address.size());
  out += address.substr(0, end_of_path);
  append_parameters(address.substr(end_of_path), out);
}

}  // namespace

std::string hide_secrets(std::string_view text) {
  std::string result;
  for (auto at = text.find(kSchemeEnd); at != kNowhere; at = text.find(kSchemeEnd)) {
    result += text.substr(0, at + kSchemeEnd.size());
    text.remove_prefix(at + kSchemeEnd.size());
    std::string_view address = text.substr(0, text.find_first_of(" \t\r\n"));
    // This punctuation is the sentence's.
    address = address.substr(0, address.find_last_not_of(".,:;'\")]}") + 1);
    append_address(address, result);
    text.remove_prefix(address.size());
  }
  return result.append(text);
}

}  // namespace keel
