// Only a build with libcurl has this.
#pragma once

#include <memory>
#include <string>

#include <curl/curl.h>

namespace keel {

using CurlHandle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

/// A handle for that URL, which knows this machine's certificates and raises no signal. `token` is
/// a bearer token, which goes only to the URL's own host.
CurlHandle open_curl(const std::string& url, const std::string& token);

}  // namespace keel
