#pragma once

#include "runtime/engine/training.h"
#include "runtime/import/python_checkpoint.h"

namespace keel {

/// Turns a Python run's checkpoint into one that `training` can restore, but for its part "run".
/// It overwrites the model's weights, and logs in one line what could not be carried over.
///
/// Throws InputError if the weights do not fit. The same holds for the optimizer's state, unless
/// changes are allowed, and the optimizer then starts over.
Checkpoint import_checkpoint(const PythonCheckpoint& file, Training& training,
                             const Options& config, bool allow_changes, Log& log);

}  // namespace keel
