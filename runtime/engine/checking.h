#pragma once

#include "runtime/engine/host.h"

namespace keel {

/// `trainer check`: builds the config's run without starting it, and loads every sample of its
/// training, validation and test data. It prints a summary, and writes the whole report and
/// pictures of samples into `check` in the work folder, where it touches nothing else.
///
/// Throws InputError, once all is printed, if training or testing would fail.
void check_data(const Node& config, const Host& host);

}  // namespace keel
