#include "launch/worker.h"

#include <condition_variable>
#include <csignal>
#include <cstring>
#include <sstream>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/dist/job_secret.h"

namespace keel {
namespace {

constexpr const char* kVariable = "KEEL_ASSIGNMENT";
// Loading the libraries, before the first pulse, may be slow on a network disk.
constexpr double kStartSeconds = 300;

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

fs::path path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.number()); }

std::shared_ptr<Vitals> map_vitals(int file) {
  void* memory = mmap(nullptr, sizeof(Vitals), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) {
    throw ResourceError("cannot share memory with a rank: {}", std::strerror(errno));
  }
  return {static_cast<Vitals*>(memory), [](Vitals* vitals) { munmap(vitals, sizeof(Vitals)); }};
}

void send_pulses(const std::stop_token& stop, Vitals& vitals, double interval) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    ++vitals.pulse;
    stopped.wait_for(lock, stop, std::chrono::duration<double>(interval), [] { return false; });
  }
}

}  // namespace

Worker::Worker(std::vector<std::string> command_line, const Launch& launch)
    : name_(fmt::format("rank {} on {}", launch.job.placement.rank, host_name())),
      timeout_(launch.job.timeouts.heartbeat),
      report_(memfd_create("report", MFD_CLOEXEC)) {
  const Descriptor shared(memfd_create("vitals", MFD_CLOEXEC));
  fs::resize_file(path_of(shared), sizeof(Vitals));
  vitals_ = map_vitals(shared.number());
  std::construct_at(vitals_.get());

  const auto& [place, store, timeouts, credentials] = launch.job;
  std::vector<std::string> environment{
      fmt::format("{}={} {} {} {} {} {} {:d} {} {} {} {}", kVariable, place.rank, place.size,
                  place.local_rank, timeouts.join, timeouts.heartbeat, timeouts.stall,
                  launch.restarted, report_.number(), shared.number(), store.port, store.host),
      fmt::format("{}={}", kJobSecretVariable, credentials.secret)};
  for (char** entry = environ; *entry; ++entry) environment.emplace_back(*entry);
  const auto arguments = pointers_to(command_line);
  const auto variables = pointers_to(environment);
  const std::string program = fs::read_symlink("/proc/self/exe");
  const pid_t supervisor = getpid();

  pid_ = fork();
  if (pid_ < 0) throw ResourceError("cannot start {}: {}", name_, std::strerror(errno));
  if (pid_ > 0) return;
  // In a session of its own, a worker gets Ctrl-C once, from here, and not from the terminal too.
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  fcntl(report_.number(), F_SETFD, 0);
  fcntl(shared.number(), F_SETFD, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (getppid() == supervisor) execve(program.c_str(), arguments.data(), variables.data());
  _exit(127);
}

void Worker::send(int signal) const {
  if (is_running()) kill(pid_, signal);
}

void Worker::poll(double seconds) {
  if (!is_running()) return;
  if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = status;
    return;
  }
  const std::int64_t pulse = vitals_->pulse;
  silent_seconds_ = pulse == std::exchange(last_pulse_, pulse) ? silent_seconds_ + seconds : 0;
  if (silent_seconds_ >= timeout_ + (pulse == 0 ? kStartSeconds : 0)) send(SIGKILL);
}

void Worker::dismiss_if_joining() {
  if (!is_running() || vitals_->progress.activity != Activity::joining) return;
  dismissed_ = true;
  send(SIGKILL);
}

bool Worker::was_killed() const { return status_ && WIFSIGNALED(*status_) && !dismissed_; }

int Worker::exit_status() const {
  return WIFSIGNALED(*status_) ? 128 + WTERMSIG(*status_) : WEXITSTATUS(*status_);
}

std::optional<Error> Worker::failure() const {
  if (was_killed() && silent_seconds_ >= timeout_) {
    return PeerError("{} was frozen for {} s while {}, and was killed", name_, timeout_,
                     vitals_->progress.text());
  }
  if (was_killed()) {
    const int signal = WTERMSIG(*status_);
    return PeerError(
        "{} was killed by signal {} ({}) while {}{}", name_, signal, strsignal(signal),
        vitals_->progress.text(),
        signal == SIGKILL ? "\nIf nobody sent that, the machine probably ran out of memory." : "");
  }
  if (is_running() || exit_status() == 0 || exit_status() > 128) return std::nullopt;
  const std::string text = read_file(path_of(report_), kMebibyte);
  if (text.empty()) return InternalError("{} exited with status {}", name_, exit_status());
  return Error(static_cast<Fault>(exit_status()), text);
}

std::unique_ptr<Assignment> Assignment::from_environment() {
  const char* text = std::getenv(kVariable);
  auto own = std::make_unique<Assignment>();
  auto& [place, store, timeouts, credentials] = own->launch_.job;
  int shared = -1;
  if (!text || !(std::istringstream(text) >> place.rank >> place.size >> place.local_rank >>
                 timeouts.join >> timeouts.heartbeat >> timeouts.stall >> own->launch_.restarted >>
                 own->report_ >> shared >> store.port >> store.host)) {
    return nullptr;
  }
  own->vitals_ = map_vitals(shared);
  own->pulse_ = std::jthread(send_pulses, std::ref(*own->vitals_), timeouts.beat_interval());
  return own;
}

void Assignment::report(const Error& error) const { dprintf(report_, "%s", error.what()); }

}  // namespace keel
