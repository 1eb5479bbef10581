#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/timeline.h"
#include "runtime/import/python_checkpoint.h"

namespace keel {

/// The place in Keel's run that a Python checkpoint stands for.
struct ImportedPosition {
  std::int64_t step = 0;
  /// Whether the file was saved by the hooks at the end of an epoch.
  bool ends_epoch = false;
  /// What had to be rounded or given up, each as a phrase for the log.
  std::vector<std::string> losses{};
};

/// A run that counts epochs keeps its share of them, however long an epoch is now. One that counts
/// iterations keeps its iteration. `save_interval` is the config's, if it saves by iterations.
ImportedPosition position_in_run(const PythonProgress& progress, const Timeline& timeline,
                                 std::optional<std::int64_t> save_interval);

}  // namespace keel
