// The parts of the report that tell of a run as a whole, as HTML. Each may be empty.
#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/dist/progress.h"

namespace keel {

/// From a metrics.jsonl.
std::string report_curves(const fs::path& metrics);

/// From a work folder's incidents.
std::string report_incidents(const fs::path& folder);

std::string report_time(const Progress& progress);

}  // namespace keel
