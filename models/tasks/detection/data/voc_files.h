#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/tasks/detection/data/record.h"
#include "runtime/core/files.h"

namespace keel::detection {

/// One image's annotation in Pascal VOC's XML.
struct VocFile {
  struct Object {
    std::string name;
    /// Counted from 0 and without fractions, as MMDetection reads it. The file counts from 1.
    Corners box;
    bool difficult;
    std::int64_t line;
  };

  /// Throws InputError with the file and the line.
  explicit VocFile(const fs::path& path);

  /// The image's size, or zero if the file does not give it.
  Size size{};
  std::vector<Object> objects;
};

}  // namespace keel::detection
