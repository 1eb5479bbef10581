#pragma once

#include <string>
#include <vector>

#include "runtime/checkpoint/checkpoint.h"
#include "tests/support/child.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {

fs::path source_path(const fs::path& name);
fs::path binary_path(const fs::path& name);
/// The configs in tests/goldens, without their extension.
std::vector<std::string> golden_names();

/// Matches an Outcome with that status, whose output contains every one of `parts`.
template <class... Parts>
testing::Matcher<Outcome> exits(int status, const Parts&... parts) {
  return testing::AllOf(testing::Field("status", &Outcome::status, status),
                        testing::Field("output", &Outcome::output, testing::HasSubstr(parts))...);
}

/// Runs the program in a scratch folder. A run is named by its work folder, and its config is
/// `config` with `options` as `--cfg-options`.
class TrainerTest : public testing::Test {
 protected:
  /// The shipped program, with no arguments but these.
  Outcome trainer(const Words& arguments) const;

  Words command(const std::string& run, const Words& options = {}, const Words& flags = {}) const;
  Child start(const std::string& run, const Words& options = {}, const Words& flags = {}) const;
  Outcome train(const std::string& run, const Words& options = {}, const Words& flags = {}) const;
  Outcome resume(const std::string& run, const Words& options = {}, const Words& flags = {}) const;

  /// The folder of a step's checkpoint, or without a step, the `last` link.
  fs::path checkpoint(const std::string& run, std::optional<std::int64_t> step = {}) const;
  std::vector<std::int64_t> saved_steps(const std::string& run) const;

  /// The lines of metrics.jsonl, of one phase or all, without their timings and memory.
  std::vector<Json> metrics(const std::string& run, const std::string& phase = {}) const;
  std::vector<double> series(const std::string& run, const std::string& phase,
                             const std::string& name) const;

  /// Byte for byte: every tensor file of two checkpoints.
  static void expect_same_state(const fs::path& first, const fs::path& second);
  /// That, for the last checkpoints, and the same metrics.
  void expect_same_run(const std::string& first, const std::string& second) const;
  /// For runs whose sums round differently.
  void expect_close_losses(const std::string& first, const std::string& second,
                           double tolerance) const;

  /// How often each of 12 steps stalled the simulated device, but for the first and the last.
  std::vector<int> stalls_by_step(const std::string& run, const std::string& more_hooks,
                                  const Words& options = {}) const;

  Scratch scratch;
  fs::path config = source_path("tests/fixtures/tiny.yaml");
  bool validates_loss = true;
  /// NAME=VALUE, for the runs that `command` starts. With this secret, none is kept in a home
  /// folder.
  Words environment{"KEEL_JOB_SECRET=a secret of the tests"};
};

}  // namespace keel
