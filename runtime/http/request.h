#pragma once

#include <stop_token>
#include <string>

namespace keel {

struct HttpRequest {
  std::string method;
  std::string url;
  std::string body{};
  std::string content_type = "application/json";
  /// A bearer token, or else a user and a password.
  std::string token{};
  std::string user{};
  std::string password{};
};

struct HttpReply {
  long status;
  std::string body;
};

/// Follows no redirect. Throws an InputError that gives only the reason if no reply comes within 30
/// seconds, as soon as `stop` is asked for, and always in a build without libcurl.
HttpReply send_request(const HttpRequest& request, const std::stop_token& stop);

}  // namespace keel
