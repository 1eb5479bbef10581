#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <sys/types.h>

#include "launch/launchers.h"
#include "runtime/core/error.h"
#include "runtime/dist/progress.h"

/// The two ends of the line between a supervisor and a rank that it starts. The rank inherits two
/// files in memory: one holds its Vitals, and it writes its error to the other.
namespace keel {

struct Vitals {
  Progress progress;
  /// Grows several times a second while the process runs at all.
  std::atomic<std::int64_t> pulse = 0;
};

/// A rank's process, as its supervisor sees it. It dies with the supervisor.
class Worker {
 public:
  /// Runs this program again with `command_line`.
  Worker(std::vector<std::string> command_line, const Launch& launch);

  bool is_running() const { return !status_; }
  void send(int signal) const;

  /// Notes whether the process has ended, and kills it if it has had no pulse for the heartbeat
  /// timeout. `seconds` have passed since the last call.
  void poll(double seconds);

  /// Kills the process if it is still waiting for the other ranks to join, since it would not hear
  /// of their failure there.
  void dismiss_if_joining();

  /// The status that a shell would report.
  int exit_status() const;
  /// Whether the process was ended by a signal that it could not handle.
  bool was_killed() const;
  /// Why it failed. A stop on request is no failure, and nor is a dismissal.
  std::optional<Error> failure() const;

 private:
  std::string name_;
  double timeout_;
  Descriptor report_;
  std::shared_ptr<Vitals> vitals_;
  pid_t pid_ = -1;
  std::optional<int> status_;
  std::int64_t last_pulse_ = 0;
  double silent_seconds_ = 0;
  bool dismissed_ = false;
};

/// A rank's side of the line. It sends the pulse while it lives.
class Assignment {
 public:
  /// Null in a process that no supervisor started.
  static std::unique_ptr<Assignment> from_environment();

  const Launch& launch() const { return launch_; }
  Progress& progress() const { return vitals_->progress; }
  /// The supervisor prints one error for all its ranks.
  void report(const Error& error) const;

 private:
  Launch launch_;
  int report_ = -1;
  std::shared_ptr<Vitals> vitals_;
  std::jthread pulse_;
};

}  // namespace keel
