#include "runtime/weights/hub.h"

#include <algorithm>

#include "runtime/core/checksum.h"
#include "runtime/core/secrets.h"
#include "runtime/core/text.h"
#include "runtime/weights/download.h"
#include "runtime/weights/shared_cache.h"

namespace keel {
namespace {

constexpr std::string_view kPytorchSite = "https://download.pytorch.org/";
constexpr std::string_view kOpenmmlabSite = "https://download.openmmlab.com/";

// By convention, "resnet18-f37072fd.pth" has a SHA-256 that starts with f37072fd. Digits alone are
// more often a date.
std::string hash_in_name(const fs::path& path) {
  const std::string stem = path.stem();
  const auto dash = stem.rfind('-');
  const std::string ending = dash == std::string::npos ? "" : stem.substr(dash + 1);
  const bool is_hash = ending.size() >= 8 &&
                       ending.find_first_not_of("0123456789abcdef") == std::string::npos &&
                       ending.find_first_of("abcdef") != std::string::npos;
  return is_hash ? ending : "";
}

// On other sites, such a name may as well hold a commit, which several files share.
bool is_named_by_content(const std::string& url) {
  return (url.starts_with(kPytorchSite) || url.starts_with(kOpenmmlabSite)) &&
         !hash_in_name(url).empty();
}

fs::path version_path_of(const fs::path& copy) { return copy.string() + ".version"; }

// Returns nothing if the cached copy is current, or if the server cannot say.
std::optional<Download> download_if_changed(const fs::path& path, const std::string& url,
                                            Log& log) {
  try {
    Download answer = download({.url = url,
                                .known_version = read_file(version_path_of(path), kMebibyte),
                                .patience_seconds = 5},
                               log);
    if (!answer.bytes) return std::nullopt;
    log.info("{} has changed since it was cached", url);
    return answer;
  } catch (const InputError& error) {
    log.warn("cannot tell whether {} has changed, so the cached copy is used: {}", url,
             error.what());
    return std::nullopt;
  }
}

Download download_anew(const fs::path& path, const std::string& url, Log& log) {
  if (url.find(kHiddenSecret) != std::string::npos) {
    throw InputError("its password or token was left out when the config was saved");
  }
  // torchvision checks the hashes in its own names, and MMEngine checks none.
  return download({url, url.starts_with(kPytorchSite) ? hash_in_name(path) : ""}, log);
}

void update_copy(const fs::path& path, const std::string& url,
                 const std::function<void(std::string_view)>& check, Log& log) {
  const auto is_settled = [&] { return fs::exists(path) && !fs::exists(version_path_of(path)); };
  if (is_settled()) return;
  if (!fs::exists(path)) {
    fs::create_directories(path.parent_path());
    log.info("Downloading {}", url);  // Said while waiting too, since only rank 0 is heard.
  }
  const Descriptor turn = wait_for_turn(path.parent_path());
  if (is_settled()) return;
  const std::optional<Download> fresh =
      fs::exists(path) ? download_if_changed(path, url, log) : download_anew(path, url, log);
  if (!fresh) return;
  check(*fresh->bytes);
  publish(path, *fresh->bytes);
  if (!is_named_by_content(url)) publish(version_path_of(path), fresh->version);
}

// Credentials do not change which file a URL stands for.
std::string without_credentials(std::string url) {
  const std::size_t start = url.find("://") + 3;
  const std::size_t at = url.substr(0, url.find('/', start)).rfind('@');
  return at == std::string::npos ? url : url.erase(start, at + 1 - start);
}

}  // namespace

bool is_remote(std::string_view location) { return location.find("://") != std::string_view::npos; }

fs::path cache_path_of(const std::string& url) {
  const std::string address = url.substr(0, url.find_first_of("?#"));
  std::string name = address.substr(address.rfind('/') + 1);
  if (std::ranges::count(address, '/') < 3 || name.empty() || name == "." || name == "..") {
    throw InputError("{}: the URL does not end in the name of a file", url);
  }
  if (!is_named_by_content(url)) {
    name = fmt::format("{:016x}_{}", hash_bytes(without_credentials(url.substr(0, url.find('#')))),
                       name);
  }
  const std::string home =
      variable_or("TORCH_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/torch");
  return expand_home(home) / "hub" / "checkpoints" / name;
}

fs::path fetch_into_cache(const std::string& url,
                          const std::function<void(std::string_view)>& check, Log& log) {
  fs::path path = cache_path_of(url);
  try {
    update_copy(path, url, check, log);
  } catch (const InputError& error) {
    throw InputError(
        "cannot download {}: {}\nFetch it by other means, and save it as {}\n"
        "TORCH_HOME moves that folder. The path of a copy can also stand in for the URL.",
        url, error.what(), path.string());
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    throw Error(error.fault(), fmt::format("cannot keep a copy of {}: {}\nSet TORCH_HOME to a "
                                           "folder with room that you can write to.",
                                           url, error.what()));
  }
  log.info("{} is cached as {}", url, path.string());
  return path;
}

}  // namespace keel
