#include "runtime/engine/work_folder.h"

#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace keel {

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
