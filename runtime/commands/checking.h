#pragma once

#include "runtime/session/host.h"

namespace keel {

/// `trainer check`: builds the config's run without starting it, loads every sample of its
/// training, validation and test data, and sends one of each through the model. It prints a
/// summary, and writes the whole report and pictures of samples into `check` in the work folder,
/// where it touches nothing else.
///
/// Throws InputError, once all is printed, if training or testing would fail.
void check_data(const Node& config, const Host& host);

}  // namespace keel
