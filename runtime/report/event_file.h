#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/core/files.h"
#include "runtime/core/named.h"

namespace keel {

/// A new file of TensorBoard's events in a folder. Every failure throws ResourceError.
class EventFile {
 public:
  explicit EventFile(const fs::path& folder);

  /// Makes TensorBoard forget what this folder's files have said of that step and later ones.
  void start_at(std::int64_t step);
  /// Each value is tagged "phase/name".
  void add_scalars(std::string_view phase, std::int64_t step, const Scalars& values);
  void add_image(std::string_view tag, std::int64_t step, std::string_view png);

 private:
  void write(std::int64_t step, std::string_view content);

  OutputFile file_;
};

}  // namespace keel
