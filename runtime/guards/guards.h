#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/core/state.h"
#include "runtime/guards/spike_detector.h"

namespace keel {

enum class Action : std::uint8_t { ignore, warn, skip, rollback, halt };

struct Verdict {
  Action action;
  /// "nonfinite" or "spike".
  std::string guard;
  /// What is wrong, as in "loss_cls is nan".
  std::string symptom;
  /// Why a run halts that was set to skip or roll back.
  std::string escalation{};
};

/// What a step's values may reach before the guards must be asked.
struct Limits {
  double loss = std::numeric_limits<double>::infinity();
  double grad_norm = std::numeric_limits<double>::infinity();
};

/// The `guards.nonfinite` and `guards.spike` sections. It sees only values that all ranks share, so
/// all reach the same verdict.
class Guards {
 public:
  /// The state that survives a rollback.
  struct Rollbacks {
    /// The steps whose batches are passed over: one for each rollback.
    std::set<std::int64_t> steps;
    double lr_factor = 1;
  };

  explicit Guards(const Options& guards);

  /// A step that is finite and within these limits needs no judging.
  Limits limits(std::int64_t step) const;

  /// Judges a step that was not finite or not within `limits`. Returns nothing if the step is sound
  /// all the same. A verdict to skip, roll back or warn is charged to its budget.
  std::optional<Verdict> judge(std::int64_t step, const Scalars& values, bool statistics_finite);
  /// Adds a committed step to the history.
  void accept(std::int64_t step, const Scalars& values);

  bool may_roll_back() const;
  const Rollbacks& rollbacks() const { return rollbacks_; }
  void set_rollbacks(Rollbacks rollbacks) { rollbacks_ = std::move(rollbacks); }
  /// The last `count` committed steps, oldest first.
  Json history(std::size_t count) const;

  State save() const;
  void restore(const State& state);

 private:
  struct Policy {
    Policy(const Options& options, const Named<Action>& actions, Action fallback);

    Action action;
    std::int64_t max_skips;
    std::int64_t skip_window;
    std::int64_t max_rollbacks;
    double lr_factor;
  };
  struct Record {
    std::int64_t step;
    double loss;
    double grad_norm;
  };

  std::optional<SpikeDetector::Range> usual_range(double Record::* field) const;
  std::optional<std::string> find_spike(const Scalars& values) const;
  Verdict decide(std::int64_t step, const Policy& policy, Verdict verdict);

  Policy nonfinite_;
  Policy spike_;
  SpikeDetector detector_;
  std::deque<Record> history_;
  /// For each guard, the steps that it skipped lately.
  std::map<std::string, std::vector<std::int64_t>> skips_;
  std::int64_t quiet_until_ = 0;
  Rollbacks rollbacks_;
};

}  // namespace keel
