#include "runtime/http/request.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <unistd.h>

#include "runtime/core/error.h"
#include "runtime/core/files.h"
#include "runtime/http/curl_handle.h"

namespace keel {
namespace {

constexpr long kPatienceSeconds = 30;
constexpr std::size_t kLargestReply = 16 * kMebibyte;

// libcurl knows only where the machine that built it kept its certificates.
void find_certificates(CURL* curl) {
  const char* file =
      std::getenv("SSL_CERT_FILE");  // As Python does. A company's proxy often needs it.
  if (const char* folder = std::getenv("SSL_CERT_DIR"))
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
  if (!file || !*file) {
    char* built_in = nullptr;
    curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
    // The certificate bundles of Debian, Fedora, openSUSE and Alpine.
    const auto places = std::to_array<const char*>(
        {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
         "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", built_in});
    const auto* found = std::ranges::find_if(
        places, [](const char* place) { return place && ::access(place, R_OK) == 0; });
    file = found == places.end() ? nullptr : *found;
  }
  curl_easy_setopt(curl, CURLOPT_CAINFO, file);
}

std::size_t keep_reply(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  std::string& body = *static_cast<std::string*>(context);
  if (body.size() + size > kLargestReply) return 0;
  body.append(data, size);
  return size;
}

// Like curl_easy_perform, which nothing could wake.
CURLcode perform_until(CURL* curl, const std::stop_token& stop) {
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(),
                                                                    curl_multi_cleanup);
  const std::stop_callback waking(stop, [&] { curl_multi_wakeup(multi.get()); });
  curl_multi_add_handle(multi.get(), curl);
  int running = 1;
  while (curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0 &&
         !stop.stop_requested()) {
    curl_multi_poll(multi.get(), nullptr, 0, 1000, nullptr);
  }
  const CURLMsg* ending = curl_multi_info_read(multi.get(), &running);
  const CURLcode result = ending ? ending->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi.get(), curl);
  return result;
}

}  // namespace

CurlHandle open_curl(const std::string& url, const std::string& token) {
  CurlHandle handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (!curl) throw InputError("libcurl did not start");
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "keel");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  find_certificates(curl);
  return handle;
}

HttpReply send_request(const HttpRequest& request, const std::stop_token& stop) {
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, ("Content-Type: " + request.content_type).c_str()),
      curl_slist_free_all);
  const CurlHandle handle = open_curl(request.url, request.token);
  CURL* curl = handle.get();
  HttpReply reply{};
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kPatienceSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
#if LIBCURL_VERSION_NUM >= 0x075700
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // It would wait for a lookup that hangs.
#endif
  if (request.method != "GET") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  }
  if (request.token.empty() && !request.user.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, request.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, request.password.c_str());
  }
  if (const CURLcode result = perform_until(curl, stop); result != CURLE_OK) {
    throw InputError("{}", curl_easy_strerror(result));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  return reply;
}

}  // namespace keel
