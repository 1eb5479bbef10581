#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/core/files.h"

namespace keel::text {

/// An LMDB database that is only read, by any number of threads. It takes no lock, so its folder
/// may be read-only. A build without LMDB has no_lmdb.cpp.
class LmdbFile {
 public:
  virtual ~LmdbFile() = default;
  virtual std::optional<std::string> find(std::string_view key) const = 0;
};

/// `path` is the folder, or the data file in it. Throws InputError if it cannot be read.
std::unique_ptr<LmdbFile> open_lmdb(const fs::path& path);

}  // namespace keel::text
