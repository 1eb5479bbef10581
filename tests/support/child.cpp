#include "tests/support/child.h"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/core/error.h"
#include "runtime/core/stopwatch.h"
#include "tests/support/scratch.h"

namespace keel {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool eventually(const std::function<bool()>& condition, double seconds) {
  for (const Stopwatch clock; clock.seconds() < seconds;) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

Child::Child(Words command, const fs::path& folder) : output_(memfd_create("output", MFD_CLOEXEC)) {
  fcntl(output_.number(), F_SETFL, O_APPEND);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_ = fork();
  if (pid_ < 0) throw ResourceError("cannot start {}", command.front());
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(output_.number(), STDOUT_FILENO);
  dup2(output_.number(), STDERR_FILENO);
  if (chdir(folder.c_str()) == 0) execvp(arguments.front(), arguments.data());
  _exit(127);
}

Child::~Child() {
  if (!is_running()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::send(int signal) {
  if (is_running()) kill(pid_, signal);
}

bool Child::is_running() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return !status_;
}

std::string Child::output() const {
  return contents_of(fmt::format("/proc/self/fd/{}", output_.number()));
}

bool Child::prints(std::string_view text) {
  const auto printed = [&] { return output().find(text) != std::string::npos; };
  return eventually([&] { return printed() || !is_running(); }) && printed();
}

Outcome Child::wait() {
  if (!eventually([&] { return !is_running(); }, 300)) return {-1, output() + "\n(still running)"};
  return {*status_, output()};
}

}  // namespace keel
