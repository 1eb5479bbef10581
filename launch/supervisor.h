#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/dist/process_group.h"

namespace keel {

/// What the supervisor tells each process that it starts.
struct Assignment {
  Placement placement;
  std::uint16_t port;
  /// Where the process writes its error, which the supervisor prints once for the whole job.
  int report_descriptor;

  /// Nothing in a process that no supervisor started.
  static std::optional<Assignment> from_environment();
  void report(const Error& error) const;
};

/// Runs this program again in `count` processes and waits for them. It passes on requests to stop,
/// ends the rest if one fails, and then throws the first fault. None outlives it.
int supervise(const std::vector<std::string>& command_line, int count);

}  // namespace keel
