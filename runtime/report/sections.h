// The parts of the report that tell of a run as a whole, as HTML. Each may be empty.
#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/dist/progress.h"

namespace keel {

/// The curves of the values in a metrics.jsonl.
std::string report_curves(const fs::path& metrics);

/// The incidents of a work folder.
std::string report_incidents(const fs::path& folder);

std::string report_time(const Progress& progress);

}  // namespace keel
