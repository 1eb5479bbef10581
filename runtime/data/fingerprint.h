#pragma once

#include <string>

#include "runtime/core/checksum.h"
#include "runtime/data/dataset.h"

namespace keel {

/// Checksums that tell whether a dataset is still the same. Moving the dataset's folder changes
/// none of them. An empty checksum is unknown.
struct DataFingerprint {
  /// The samples' file names, order and classes.
  std::string samples{};
  /// The rest of their annotations.
  std::string annotations{};
  /// The contents of up to 256 of their files.
  std::string files{};

  static DataFingerprint of(const Dataset& dataset);

  /// What has changed since `earlier`, as the end of a sentence about the samples. Empty if nothing
  /// has.
  std::string_view change_since(const DataFingerprint& earlier) const;
};

/// Adds a file's size and its first 64 KiB. A file that cannot be read adds nothing.
void add_file_start(const std::string& path, Checksum& checksum);

}  // namespace keel
