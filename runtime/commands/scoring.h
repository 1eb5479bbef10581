#pragma once

#include "runtime/core/files.h"
#include "runtime/session/host.h"

namespace keel {

/// Scores a file of predictions with the config's test metrics, or its validation metrics if it has
/// none, and adds a `test` line to the work folder's metrics. It needs no model and no images.
Scalars score_predictions(const Node& config, const fs::path& predictions, const Host& host);

}  // namespace keel
