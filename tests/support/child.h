#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <sys/types.h>

#include "runtime/core/files.h"

namespace keel {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

/// Polls until `condition` holds. Returns false if it does not within `seconds`.
bool eventually(const std::function<bool()>& condition, double seconds = 120);

struct Outcome {
  /// As a shell reports it: 128 + N after death by signal N.
  int status;
  /// Standard output and standard error, interleaved.
  std::string output;

  friend std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
    return out << "status " << outcome.status << ", after:\n" << outcome.output;
  }
};

/// A process that a test started. It is killed if it outlives this object or the test.
class Child {
 public:
  explicit Child(Words command, const fs::path& folder = ".");
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void send(int signal);
  bool is_running();
  std::string output() const;

  /// Waits for it to print `text`. Returns false if it ends or takes too long.
  bool prints(std::string_view text);
  Outcome wait();

 private:
  Descriptor output_;
  pid_t pid_;
  std::optional<int> status_;
};

}  // namespace keel
