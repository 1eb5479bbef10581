#include "runtime/weights/download.h"

#include <array>

#include <openssl/sha.h>

#include "runtime/core/files.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/http/curl_handle.h"

namespace keel {
namespace {

constexpr std::uintmax_t kMaxDownload = 16 * kGibibyte;

// The file's version. Call it once the headers of the last response have arrived.
std::string version_of(CURL* curl) {
  std::string version;
  for (const char* name : {"ETag", "Last-Modified", "Content-Length"}) {
    if (curl_header* header = nullptr;
        curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
      version += fmt::format("{}: {}\n", name, header->value);
    }
  }
  return version;
}

Named<std::string> headers_of(CURL* curl) {
  long redirects = 0;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
  Named<std::string> headers;
  for (auto request = static_cast<int>(redirects); request >= 0; --request) {
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(curl, CURLH_HEADER, request, header));)
      headers[lower_case(header->name)] = header->value;
  }
  return headers;
}

struct Body {
  CURL* curl;
  const DownloadRequest& request;
  Log& log;
  bool is_known = false;
  std::string bytes{};
  Stopwatch since_status{};
  /// Exceptions must not pass through libcurl.
  std::exception_ptr failure{};

  void add(std::string_view piece) {
    if (bytes.size() + piece.size() > kMaxDownload) {
      throw InputError("it is larger than the limit of {}", format_bytes(kMaxDownload));
    }
    bytes += piece;
    if (since_status.seconds() < 0.2) return;
    since_status.restart();
    log.show_status(fmt::format("Downloaded {}", format_bytes(bytes.size())));
  }
};

std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Body& body = *static_cast<Body*>(context);
  try {
    body.is_known = body.bytes.empty() && version_of(body.curl) == body.request.known_version;
    if (body.is_known) return 0;
    body.add({data, size});
    return size;
  } catch (const std::exception&) {
    body.failure = std::current_exception();
    return 0;
  }
}

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

Download download(const DownloadRequest& request, Log& log) {
  std::array<char, CURL_ERROR_SIZE> reason{};
  const CurlHandle handle = open_curl(request.url, request.token);
  CURL* curl = handle.get();
  Body body{curl, request, log};
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, request.patience_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.patience_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.wants_body ? 0L : 1L);
  const CURLcode result = curl_easy_perform(curl);
  log.show_status("");
  if (body.failure) std::rethrow_exception(body.failure);
  if (body.is_known) return {version_of(curl), std::nullopt};
  if (result != CURLE_OK) {
    throw InputError("{}", reason.front() ? reason.data() : curl_easy_strerror(result));
  }
  if (const std::string hash = sha256(body.bytes); !hash.starts_with(request.sha256_prefix)) {
    throw InputError("the {} that arrived have the SHA-256 {}, which should start with {}",
                     format_bytes(body.bytes.size()), hash, request.sha256_prefix);
  }
  return {version_of(curl), std::move(body.bytes), headers_of(curl)};
}

}  // namespace keel
