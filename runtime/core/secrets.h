#pragma once

#include <string>
#include <string_view>

namespace keel {

/// What stands in for a secret.
inline constexpr std::string_view kHiddenSecret = "***";

/// `text` without the secrets of the URLs in it: the user and password, and the values in the query
/// and the fragment, except for a few that are known to be harmless. Every error, log line and
/// saved config goes through it.
std::string hide_secrets(std::string_view text);

}  // namespace keel
