#pragma once

#include <string>
#include <string_view>

#include "runtime/core/files.h"

namespace keel {

/// A folder that is deleted with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  /// Creates a file, and the folders above it.
  fs::path write(const fs::path& name, std::string_view bytes) const;

 private:
  fs::path path_;
};

std::string contents_of(const fs::path& path);

}  // namespace keel
