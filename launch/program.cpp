#include "launch/program.h"

#include <csignal>
#include <cstdio>

#include "launch/commands.h"
#include "launch/supervisor.h"
#include "runtime/core/text.h"
#include "runtime/dist/c10d_group.h"

namespace keel {
namespace {

int dispatch(const std::vector<std::string>& command_line, const Registry& registry,
             const std::optional<Assignment>& assignment, std::unique_ptr<ProcessGroup>& group) {
  const std::optional<Arguments> arguments = parse_arguments(command_line);
  if (!arguments) return 0;
  if (arguments->processes > 1 && !assignment) return supervise(command_line, arguments->processes);

  group = assignment ? join_local_group(assignment->placement, assignment->port)
                     : std::make_unique<ProcessGroup>();
  Process process;
  Log log(group->is_leader() ? stdout : nullptr);
  return run_command(*arguments, {registry, process, *group, log});
}

}  // namespace

int run_program(const std::vector<std::string>& command_line, const Registry& registry) {
  // A closed pipe or a limit on file sizes must show as a failed write, and not end the run.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const std::optional<Assignment> assignment = Assignment::from_environment();
  std::unique_ptr<ProcessGroup> group;  // Outlives the report, so that peers fail after this rank.
  try {
    return dispatch(command_line, registry, assignment, group);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (assignment) {
      assignment->report(error);
    } else {
      fmt::print(stderr, "error: {}\n", printable_message(error.what()));
    }
    return static_cast<int>(error.fault());
  }
}

}  // namespace keel
