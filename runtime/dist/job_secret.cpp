#include "runtime/dist/job_secret.h"

#include <cstdlib>

#include <absl/strings/escaping.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/core/error.h"
#include "runtime/core/files.h"
#include "runtime/core/text.h"
#include "runtime/dist/handshake.h"

namespace keel {
namespace {

// Whoever poses as rank 0 gets a proof to test guesses against.
constexpr std::size_t kShortestSecret = 16;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string checked_secret(std::string_view text, const std::string& source) {
  if (trim(text).size() >= kShortestSecret) return std::string(trim(text));
  throw InputError(
      "{}: a job's secret needs at least {} characters\n`openssl rand -hex 32` makes one.", source,
      kShortestSecret);
}

// Ranks on many machines may try at once. One link succeeds, on NFS too, and all read that file.
void try_to_create(const fs::path& file) {
  std::error_code failure;
  fs::create_directories(file.parent_path(), failure);
  std::string draft = file.string() + ".XXXXXX";
  const Descriptor output(mkstemp(draft.data()));
  if (!output.is_open()) return;
  if (dprintf(output.number(), "%s\n", make_job_secret().c_str()) > 0 &&
      fsync(output.number()) == 0) {
    fs::create_hard_link(draft, file, failure);
  }
  fs::remove(draft, failure);
}

std::vector<fs::path> places_of_the_secret() {
  std::vector<fs::path> places;
  if (const fs::path folder = variable("XDG_CONFIG_HOME"); !folder.empty()) {
    places.push_back(folder / "keel/job_secret");
  } else if (const fs::path home = variable("HOME"); !home.empty()) {
    places.push_back(home / ".config/keel/job_secret");
  }
  // A container's home folder may be read-only.
  places.emplace_back(fmt::format("/tmp/keel_job_secret_{}", getuid()));
  return places;
}

}  // namespace

std::string make_job_secret() { return absl::BytesToHexString(unguessable_bytes()); }

std::string find_job_secret() {
  if (const std::string_view given = variable(kJobSecretVariable); !given.empty()) {
    return checked_secret(given, kJobSecretVariable);
  }
  for (const fs::path& file : places_of_the_secret()) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) try_to_create(file);
    if (stat(file.c_str(), &status) != 0) continue;
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
      throw InputError(
          "{}: others may have read or written this secret\nDelete the file, and Keel makes a new "
          "one. Or set {}.",
          file.string(), kJobSecretVariable);
    }
    return checked_secret(read_text_file(file, kMebibyte), file.string());
  }
  throw InputError("there is no folder to keep the job's secret in\nSet {} for every rank.",
                   kJobSecretVariable);
}

}  // namespace keel
