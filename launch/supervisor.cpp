#include "launch/supervisor.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <sstream>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/core/files.h"
#include "runtime/core/stopwatch.h"
#include "runtime/dist/c10d_group.h"

namespace keel {
namespace {

constexpr const char* kVariable = "KEEL_ASSIGNMENT";
// After a failure, the others get this long to notice it, and the leader to save.
constexpr double kGraceSeconds = 60;

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

struct Worker {
  int rank;
  Descriptor report;
  pid_t pid = -1;
  int status = 0;

  bool is_running() const { return pid > 0; }
  /// A stop on request is no failure.
  bool failed() const {
    return WIFSIGNALED(status) || (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) < 128);
  }

  Error error() const {
    if (WIFSIGNALED(status)) {
      return {Fault::peer, fmt::format("rank {} was killed by signal {} ({})", rank,
                                       WTERMSIG(status), strsignal(WTERMSIG(status)))};
    }
    const int code = WEXITSTATUS(status);
    const std::string text = read_file(fmt::format("/proc/self/fd/{}", report.number()), kMebibyte);
    if (text.empty()) {
      return {Fault::internal, fmt::format("rank {} exited with status {}", rank, code)};
    }
    return {static_cast<Fault>(code), text};
  }
};

class Job {
 public:
  Job() {
    // Blocked before any thread starts, so that `wait` alone receives them.
    sigemptyset(&signals_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals_, signal);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    rendezvous_.emplace();
  }

  void start(std::vector<std::string> command_line, int rank, int count) {
    Worker& worker =
        workers_.emplace_back(Worker{rank, Descriptor(memfd_create("report", MFD_CLOEXEC))});
    std::vector<std::string> environment{fmt::format("{}={} {} {} {}", kVariable, rank, count,
                                                     rendezvous_->port(), worker.report.number())};
    for (char** entry = environ; *entry; ++entry) environment.emplace_back(*entry);
    const auto arguments = pointers_to(command_line);
    const auto variables = pointers_to(environment);
    const std::string program = fs::read_symlink("/proc/self/exe");

    const pid_t supervisor = getpid();
    worker.pid = fork();
    if (worker.pid < 0) throw ResourceError("cannot start rank {}: {}", rank, std::strerror(errno));
    if (worker.pid > 0) return;
    // In a session of its own, a worker gets Ctrl-C once, from here, and not from the terminal too.
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fcntl(worker.report.number(), F_SETFD, 0);
    sigprocmask(SIG_UNBLOCK, &signals_, nullptr);
    if (getppid() == supervisor) execve(program.c_str(), arguments.data(), variables.data());
    _exit(127);
  }

  int wait() {
    int requested = 0;
    while (std::ranges::any_of(workers_, &Worker::is_running)) {
      constexpr timespec kPoll{.tv_sec = 1, .tv_nsec = 0};
      const int signal = sigtimedwait(&signals_, nullptr, &kPoll);
      if (signal > 0 && signal != SIGCHLD) {
        requested = signal;
        send(signal);
      }
      reap();
      if (!failures_.empty() && since_failure_.seconds() > kGraceSeconds) send(SIGKILL);
    }
    // The signal came before the workers could catch it, or was a second Ctrl-C.
    const auto died_of_it = [&](const Worker& w) {
      return WIFSIGNALED(w.status) && WTERMSIG(w.status) == requested;
    };
    if (std::ranges::any_of(workers_, died_of_it)) return 128 + requested;
    if (!failures_.empty()) throw first_fault();
    return WEXITSTATUS(workers_.front().status);
  }

 private:
  void send(int signal) const {
    for (const Worker& worker : workers_) {
      if (worker.is_running()) kill(worker.pid, signal);
    }
  }

  void reap() {
    for (Worker& worker : workers_) {
      if (!worker.is_running() || waitpid(worker.pid, &worker.status, WNOHANG) <= 0) continue;
      worker.pid = -1;
      if (!worker.failed()) continue;
      if (failures_.empty()) since_failure_.restart();
      failures_.push_back(&worker);
      rendezvous_.reset();  // Frees any worker that is still waiting for this one to join.
    }
  }

  // A rank that only lost its peers is not the cause. Where the leader saw the same fault, its
  // account is the fullest.
  Error first_fault() const {
    const auto cause = std::ranges::find_if(failures_, [](const Worker* worker) {
      return WIFSIGNALED(worker->status) || worker->error().fault() != Fault::peer;
    });
    const Worker& first = cause == failures_.end() ? *failures_.front() : **cause;
    const Worker& leader = workers_.front();
    return leader.status == first.status ? leader.error() : first.error();
  }

  sigset_t signals_{};
  std::optional<LocalRendezvous> rendezvous_;
  std::deque<Worker> workers_;
  std::vector<const Worker*> failures_;
  Stopwatch since_failure_;
};

}  // namespace

std::optional<Assignment> Assignment::from_environment() {
  const char* text = std::getenv(kVariable);
  Assignment result{};
  Placement& place = result.placement;
  if (!text || !(std::istringstream(text) >> place.rank >> place.size >> result.port >>
                 result.report_descriptor)) {
    return std::nullopt;
  }
  place.local_rank = place.rank;
  place.local_size = place.size;
  return result;
}

void Assignment::report(const Error& error) const {
  dprintf(report_descriptor, "%s", error.what());
}

int supervise(const std::vector<std::string>& command_line, int count) {
  Job job;
  for (int rank = 0; rank < count; ++rank) job.start(command_line, rank, count);
  return job.wait();
}

}  // namespace keel
