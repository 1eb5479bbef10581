#pragma once

#include <optional>
#include <string>

#include "runtime/core/log.h"
#include "runtime/core/named.h"

namespace keel {

struct DownloadRequest {
  std::string url;
  /// The hexadecimal digits that the body's SHA-256 must start with.
  std::string sha256_prefix{};
  /// The `Download::version` of a copy that the caller has.
  std::optional<std::string> known_version{};
  /// How long it waits for a connection, or for more of the body.
  long patience_seconds = 30;
  /// A bearer token, which goes only to the URL's own host.
  std::string token{};
  bool wants_body = true;
};

struct Download {
  /// What the server says of the file's identity: its ETag, time and length. It may be empty.
  std::string version;
  /// The body, or nothing if `version` is the request's `known_version`.
  std::optional<std::string> bytes;
  /// The first value that each header had along the redirects, by its name in lower case.
  Named<std::string> headers{};
};

/// The body of an HTTP or HTTPS URL, through redirects and the environment's proxy. Throws an
/// InputError that gives only the reason, as it always does in a build without libcurl.
Download download(const DownloadRequest& request, Log& log);

}  // namespace keel
