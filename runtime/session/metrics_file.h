#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/core/files.h"
#include "runtime/core/log.h"
#include "runtime/core/named.h"

namespace keel {

struct MetricsLine {
  std::string phase;
  std::int64_t step;
  Scalars values{};
};

/// Keel's whole lines in a metrics.jsonl, without their undefined values. None if there is no file.
std::vector<MetricsLine> read_metrics(const fs::path& path);

/// A work folder's `metrics.jsonl`.
class MetricsFile {
 public:
  /// With an empty path it writes nothing, as on ranks other than the leader.
  MetricsFile(fs::path path, Log& log) : path_(std::move(path)), log_(log) {}

  const fs::path& path() const { return path_; }
  bool has_training_lines() const;

  using Listener = std::function<void(std::string_view phase, std::int64_t step, const Scalars&)>;
  /// The listener is told of every line from now on.
  void listen(Listener listener) { listeners_.push_back(std::move(listener)); }

  /// A line that cannot be written is kept, and written with the next one.
  void append(std::string_view phase, std::int64_t step, std::int64_t epoch, const Scalars& values);
  /// Removes the lines that a run going on from `step` will write again, and any half-written one.
  /// Lines that are not Keel's stay.
  void rewind_to(std::int64_t step, bool validation_due);

 private:
  fs::path path_;
  Log& log_;
  std::string unwritten_;
  std::vector<Listener> listeners_;
};

}  // namespace keel
