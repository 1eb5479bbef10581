// The files with each class's least score, which a validation writes, and `predict` and `export`
// read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/named.h"

namespace keel {

/// `WORK_DIR/thresholds/step_00000120.json`.
fs::path thresholds_file(const fs::path& work_dir, std::int64_t step);
void write_thresholds(const fs::path& file, const Scalars& by_class);

/// A threshold for each of the `classes`, and `fallback` for those that have none. `choice` is a
/// file of JSON or YAML, or "best" for that of the validation of `checkpoint`. Throws InputError.
std::vector<double> read_thresholds(const std::string& choice, const fs::path& checkpoint,
                                    const std::vector<std::string>& classes, double fallback);

}  // namespace keel
