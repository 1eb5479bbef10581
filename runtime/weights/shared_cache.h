// What the caches of downloads have in common: several processes and machines may share them.
#pragma once

#include <cstdlib>
#include <random>
#include <string>
#include <string_view>

#include <fcntl.h>
#include <sys/file.h>

#include "runtime/core/error.h"
#include "runtime/core/files.h"

namespace keel {

/// An environment variable. An empty one counts as unset.
inline std::string variable_or(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

/// The lock only saves downloads, so a file system without locks does no harm.
inline Descriptor wait_for_turn(const fs::path& folder) {
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  ::flock(lock.number(), LOCK_EX);
  return lock;
}

/// Machines that share the folder may not share its lock, so each writes under a name of its own.
inline void publish(const fs::path& path, std::string_view bytes) {
  const fs::path own = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  write_file_atomically(own, bytes);
  fs::rename(own, path);
}

}  // namespace keel
