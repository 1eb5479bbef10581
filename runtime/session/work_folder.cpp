#include "runtime/session/work_folder.h"

#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/config/load.h"
#include "runtime/core/checksum.h"
#include "runtime/session/metrics_file.h"

namespace keel {

namespace {

// The first line tells a file that Keel wrote from one that a user wrote or edited.
std::string with_signature(std::string_view yaml) {
  return fmt::format(
      "# Keel replaces this file when the run resumes, unless it is edited. xxh3: {}\n{}",
      Checksum().add(yaml).text(), yaml);
}

bool is_signed(std::string_view text) {
  return text == with_signature(text.substr(text.find('\n') + 1));
}

std::optional<std::string> contents_if_any(const fs::path& file) {
  if (!fs::is_regular_file(file)) return std::nullopt;
  return read_file(file, kGibibyte);
}

}  // namespace

fs::path beside_users_file(const fs::path& path) {
  return fs::path(path).replace_extension(".keel" + path.extension().string());
}

bool WorkFolder::holds_a_run() const {
  Log silent;
  return checkpoints().holds_a_run() || MetricsFile(metrics(), silent).has_training_lines();
}

void WorkFolder::write_config(const std::string& yaml, const std::string& expendable,
                              Log& log) const {
  const auto is_free = [&](const fs::path& file) {
    const auto text = contents_if_any(file);
    return text ? !fs::is_symlink(file) && (is_signed(*text) || *text == expendable)
                : !fs::exists(fs::symlink_status(file));
  };
  const fs::path usual = path_ / "config.yaml";
  fs::path file = usual;
  while (!is_free(file)) file = beside_users_file(file);
  if (file != usual) {
    log.info("{} is yours, so the run's resolved config is {}", usual.string(), file.string());
  }
  write_file_atomically(file, with_signature(yaml));
}

std::optional<Node> WorkFolder::recorded_config() const {
  fs::path file = path_ / "config.yaml";
  for (; const auto text = contents_if_any(file); file = beside_users_file(file)) {
    if (is_signed(*text)) return parse_resolved_config(*text, file.string());
  }
  return std::nullopt;
}

void WorkFolder::prepare() const {
  std::error_code error;
  fs::create_directories(path_, error);
  for (const fs::path& folder : {path_, path_ / "checkpoints"}) {
    if (!error && fs::exists(folder) && access(folder.c_str(), W_OK) != 0) {
      error.assign(errno, std::generic_category());
    }
    if (error) {
      throw ResourceError(
          "{}: cannot write to the work folder: {}\nFix that, or choose another with --work-dir. "
          "--resume PATH continues a run from any folder.",
          folder.string(), error.message());
    }
  }
}

void WorkFolder::lock() {
  prepare();
  const fs::path file = path_ / ".lock";
  lock_ = Descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock_.is_open()) {
    throw ResourceError("{}: cannot write: {}", file.string(), std::strerror(errno));
  }
  // A file system without locks, such as Lustre mounted without them, must not stop a run.
  if (flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(
        "{}: another run is using this work folder\n"
        "Stop it first, or choose another folder with --work-dir.",
        path_.string());
  }
}

}  // namespace keel
