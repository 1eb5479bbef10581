// The parts of the report that tell of a run as a whole, as HTML. Each may be empty.
#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/dist/progress.h"
#include "runtime/report/chart.h"
#include "runtime/session/metrics_file.h"

namespace keel {

/// The curves of the metrics of one run, or of several together.
std::string report_curves(const std::vector<std::vector<MetricsLine>>& runs);

/// The incidents of a work folder.
std::string report_incidents(const fs::path& folder);

std::string report_time(const Progress& progress);

}  // namespace keel
