#pragma once

#include <string>

#include "runtime/core/log.h"

namespace keel {

struct DownloadRequest {
  std::string url;
  /// The hexadecimal digits that the body's SHA-256 must start with.
  std::string sha256_prefix{};
  /// How long it waits for a connection, or for more of the body.
  long patience_seconds = 30;
};

/// The body of an HTTP or HTTPS URL, through redirects and the environment's proxy. Throws an
/// InputError that gives only the reason, as it always does in a build without libcurl.
std::string download(const DownloadRequest& request, Log& log);

}  // namespace keel
