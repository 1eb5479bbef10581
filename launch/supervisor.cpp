#include "launch/supervisor.h"

#include <csignal>
#include <deque>

#include "launch/worker.h"
#include "runtime/core/log.h"
#include "runtime/core/stopwatch.h"
#include "runtime/dist/job_secret.h"
#include "runtime/dist/store_server.h"

namespace keel {
namespace {

constexpr timespec kPoll{.tv_sec = 0, .tv_nsec = 100'000'000};
// A longer gap between polls means that the supervisor was suspended too.
constexpr double kLongestPollSeconds = 1;

class Supervisor {
 public:
  Supervisor(std::vector<std::string> command_line, const LaunchOptions& options)
      : command_line_(std::move(command_line)), options_(options) {
    // Blocked before any thread starts, so that `wait` alone receives them.
    sigemptyset(&signals_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals_, signal);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::signal(SIGCHLD, SIG_DFL);

    store_ = {options.nodes > 1 ? options.master_host : kLoopback, options.master_port};
    credentials_.secret = options.nodes > 1 ? find_job_secret() : make_job_secret();
    if (options.node_rank == 0) store_ = server_.emplace(store_, credentials_).endpoint();
    if (options.nodes > 1) {
      log_.info("Node {} of {}: meeting the others at {}. Node 0 keeps the log and the checkpoints",
                options.node_rank, options.nodes, store_.text());
    }
  }

  int run() {
    for (int restarts = 0;; ++restarts) {
      start(restarts > 0);
      wait();
      // The signal came before the workers could catch it, or was a second Ctrl-C.
      const auto died_of_it = [&](const Worker& worker) {
        return worker.was_killed() && worker.exit_status() == 128 + requested_;
      };
      if (std::ranges::any_of(workers_, died_of_it)) return 128 + requested_;
      const std::optional<Error> fault = first_fault();
      if (!fault) return workers_.front().exit_status();
      if (fault->fault() != Fault::peer || requested_ != 0 || restarts == options_.max_restarts) {
        throw Error(*fault);
      }
      log_.warn("{}\nRestart {} of {}.", fault->what(), restarts + 1, options_.max_restarts);
    }
  }

 private:
  void start(bool restarted) {
    workers_.clear();
    const int count = options_.processes;
    for (int local = 0; local < count; ++local) {
      const Placement placement{options_.node_rank * count + local, options_.nodes * count, local};
      workers_.emplace_back(command_line_,
                            Launch{.job = {placement, store_, options_.timeouts, credentials_},
                                   .restarted = restarted});
    }
  }

  // After a failure the other ranks end themselves, since the leader may still be able to save.
  void wait() {
    for (Stopwatch clock; std::ranges::any_of(workers_, &Worker::is_running);) {
      if (const int signal = sigtimedwait(&signals_, nullptr, &kPoll);
          signal > 0 && signal != SIGCHLD) {
        requested_ = signal;
        for (const Worker& worker : workers_) worker.send(signal);
      }
      for (Worker& worker : workers_) worker.poll(std::min(clock.seconds(), kLongestPollSeconds));
      clock.restart();
      if (first_fault()) std::ranges::for_each(workers_, &Worker::dismiss_if_joining);
    }
  }

  // A rank that only lost its peers is not the cause. Among ranks with the same fault, the lowest
  // gives the fullest account, since it may be the leader.
  std::optional<Error> first_fault() const {
    const auto weight = [](const Worker& worker) {
      const auto failure = worker.failure();
      return std::tuple(failure.has_value(), failure && failure->fault() != Fault::peer,
                        worker.was_killed());
    };
    return std::ranges::max_element(workers_, {}, weight)->failure();
  }

  std::vector<std::string> command_line_;
  LaunchOptions options_;
  sigset_t signals_{};
  Log log_{stdout};
  Credentials credentials_;
  std::optional<StoreServer> server_;
  Endpoint store_;
  std::deque<Worker> workers_;
  int requested_ = 0;
};

}  // namespace

int supervise(const std::vector<std::string>& command_line, const LaunchOptions& options) {
  return Supervisor(command_line, options).run();
}

}  // namespace keel
