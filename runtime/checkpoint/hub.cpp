#include "runtime/checkpoint/hub.h"

#include <algorithm>
#include <cstdlib>
#include <random>

#include <fcntl.h>
#include <sys/file.h>

#include "runtime/checkpoint/download.h"
#include "runtime/core/checksum.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

std::string variable_or(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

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

// This only saves downloads, so a file system without locks does no harm.
Descriptor wait_for_turn(const fs::path& folder) {
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  ::flock(lock.number(), LOCK_EX);
  return lock;
}

void download_to(const fs::path& path, const std::string& url,
                 const std::function<void(std::string_view)>& check, Log& log) {
  fs::create_directories(path.parent_path());
  log.info("Downloading {}", url);  // Said while waiting too, since only rank 0 is heard.
  const Descriptor turn = wait_for_turn(path.parent_path());
  if (fs::exists(path)) return;
  const std::string bytes = download({.url = url, .sha256_prefix = hash_in_name(path)}, log);
  check(bytes);
  // Machines that share the folder may not share its lock, so each writes under a name of its own.
  const fs::path own = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  write_file_atomically(own, bytes);
  fs::rename(own, path);
}

}  // namespace

bool is_remote(std::string_view location) { return location.find("://") != std::string_view::npos; }

fs::path cache_path_of(const std::string& url) {
  const std::string address = url.substr(0, url.find_first_of("?#"));
  std::string name = address.substr(address.rfind('/') + 1);
  if (std::ranges::count(address, '/') < 3 || name.empty() || name == "." || name == "..") {
    throw InputError("{}: the URL does not end in the name of a file", url);
  }
  if (name.starts_with("model.") || name.starts_with("pytorch_model.")) {
    name = fmt::format("{:016x}_{}", hash_bytes(address), name);
  }
  const std::string home =
      variable_or("TORCH_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/torch");
  return expand_home(home) / "hub" / "checkpoints" / name;
}

fs::path fetch_into_cache(const std::string& url,
                          const std::function<void(std::string_view)>& check, Log& log) {
  fs::path path = cache_path_of(url);
  try {
    if (!fs::exists(path)) download_to(path, url, check, log);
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
