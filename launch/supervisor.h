#pragma once

#include <string>
#include <vector>

#include "launch/launchers.h"

namespace keel {

/// Runs this machine's ranks and waits for them. It passes on requests to stop, starts the ranks
/// again if one is lost and restarts are left, and otherwise throws the first fault.
///
/// Supervisors do not talk to each other: their ranks agree on what went wrong, so all decide
/// alike.
int supervise(const std::vector<std::string>& command_line, const LaunchOptions& options);

}  // namespace keel
