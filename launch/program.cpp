#include "launch/program.h"

#include <csignal>

#include <c10/util/Logging.h>

#include "launch/commands.h"
#include "launch/membership.h"
#include "launch/plugins.h"
#include "launch/supervisor.h"
#include "launch/worker.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

class Program {
 public:
  explicit Program(Registry registry) : registry_(std::move(registry)) {}

  int run(const std::vector<std::string>& command_line) {
    try {
      return dispatch(command_line);
    } catch (const std::exception& exception) {
      const Error error = as_error(exception);
      if (membership_) membership_->abandon(error);
      if (joining_) exit_now(error);
      return report(error);
    }
  }

 private:
  int dispatch(const std::vector<std::string>& command_line) {
    std::optional<Arguments> arguments = parse_arguments(command_line);
    if (!arguments) return 0;
    const bool examines = arguments->command == Arguments::Command::doctor;
    if (assignment_) {
      launch_ = assignment_->launch();
    } else if (arguments->launch.wants_supervisor()) {
      return supervise(command_line, arguments->launch);
    } else if (arguments->runs_on_ranks()) {
      const auto variables = [&, rank = std::to_string(arguments->local_rank.value_or(0))](
                                 const char* name) -> const char* {
        const bool stands_in = arguments->local_rank && name == std::string_view("LOCAL_RANK");
        return stands_in && !std::getenv(name) ? rank.c_str() : std::getenv(name);
      };
      launch_ = read_launcher(arguments->launch, variables).value_or(alone(arguments->launch));
    }
    arguments->resume.restarted = launch_.restarted || was_started_before(std::getenv);

    log_.emplace(launch_.job.placement.rank == 0 ? stdout : nullptr);
    joining_ = launch_.job.placement.size > 1 || examines;
    if (launch_.job.placement.size > 1 && !assignment_) {
      log_->info("Meeting the {} processes that the launcher started", launch_.job.placement.size);
    }
    if (joining_) {
      membership_.emplace(launch_, progress_, *log_,
                          [this](const Error& error) { exit_now(error); });
    }
    progress_.begin(Activity::starting, 0);
    for (const std::string& plugin : arguments->plugins) load_plugin(plugin, registry_);
    if (arguments->allows_code) registry_.allow_code_from_files();
    ProcessGroup one;
    Process process;
    const int status = run_command(
        *arguments,
        {registry_, process, membership_ ? membership_->connect() : one, *log_, progress_});
    if (membership_) membership_->leave();
    return status;
  }

  static Launch alone(const LaunchOptions& options) {
    return {.job = {.timeouts = options.timeouts}, .serves_store = true};
  }

  // Every rank knows the job's fault, so one on each machine is enough to print it.
  int report(const Error& error) const {
    if (assignment_) {
      assignment_->report(error);
    } else if (launch_.job.placement.local_rank == 0 || !membership_) {
      fmt::print(stderr, "error: {}\n", printable_message(error.what()));
    }
    return static_cast<int>(error.fault());
  }

  // Threads may be blocked on a rank that will never answer, so nothing is joined or destroyed.
  [[noreturn]] void exit_now(const Error& error) {
    exiting_.lock();
    std::fflush(stdout);
    std::_Exit(report(error));
  }

  Registry registry_;
  std::unique_ptr<Assignment> assignment_ = Assignment::from_environment();
  Progress unsupervised_progress_;
  Progress& progress_ = assignment_ ? assignment_->progress() : unsupervised_progress_;
  Launch launch_;
  std::optional<Log> log_;
  std::mutex exiting_;
  bool joining_ = false;
  std::optional<Membership> membership_;
};

}  // namespace

int run_program(const std::vector<std::string>& command_line, const Registry& registry) {
  // A closed pipe or a limit on file sizes must show as a failed write, and not end the run.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // c10d warns of every lost connection with a stack trace, and Keel reports those itself.
  if (!std::getenv("TORCH_CPP_LOG_LEVEL")) FLAGS_caffe2_log_level = c10::GLOG_ERROR;
  return Program(registry).run(command_line);
}

}  // namespace keel
