#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/config/registry.h"
#include "runtime/core/timeline.h"
#include "runtime/optim/rates.h"

namespace keel {

/// A validation's metrics, and the step that it followed.
struct Validation {
  std::int64_t step;
  Scalars metrics;
};

/// One entry of `param_scheduler`. It has no state: like MMEngine's schedulers, it maps a rate's
/// current value to its next, so that overlapping schedulers compound.
class Scheduler {
 public:
  static constexpr std::string_view kKind = "scheduler";
  struct Context {
    Timeline timeline;
    /// The names that a scheduler may monitor.
    std::vector<std::string> metrics{};
    double Rates::* target = &Rates::lr;
  };

  virtual ~Scheduler() = default;

  double Rates::* target() const { return target_; }
  /// Whether its clock counts epochs, and not MMEngine's iterations.
  bool by_epoch() const { return by_epoch_; }
  bool is_active(std::int64_t clock) const { return begin_ <= clock && clock < end_; }
  std::int64_t begin() const { return begin_; }

  /// The value `tick` ticks after `begin`, given the value just before and the one at the start.
  virtual double advance(std::int64_t tick, double value, double base) const = 0;
  /// The starting value that this scheduler and those after it see.
  virtual double rebase(double base) const { return base; }

  /// The metric that it reacts to, if any, and the value after the last of `history`.
  virtual std::optional<std::string> monitor() const { return std::nullopt; }
  virtual double react(std::span<const Validation> /*history*/, double value) const {
    return value;
  }

 protected:
  Scheduler(const Options& options, const Context& context, bool needs_clock = true);
  /// For one that reads no options here, and is active at every iteration of the run.
  explicit Scheduler(const Context& context)
      : target_(context.target),
        by_epoch_(false),
        begin_(0),
        end_(context.timeline.max_steps * context.timeline.iterations_per_step) {}

  std::int64_t length() const { return end_ - begin_; }
  /// Converts a count from the config to ticks. The two differ under `convert_to_iter_based`.
  std::int64_t ticks(std::int64_t count) const { return count * unit_; }

 private:
  double Rates::* target_;
  bool by_epoch_;
  std::int64_t unit_ = 1;
  std::int64_t begin_;
  std::int64_t end_;
};

/// Adds a scheduler under upstream's three names: NameLR, NameMomentum and NameParamScheduler.
void add_scheduler(Registry& registry, const std::string& name,
                   const Registry::Factory<Scheduler>& factory);

template <class Kind>
void add_scheduler(Registry& registry, const std::string& name) {
  add_scheduler(registry, name, [](const Options& options, const Scheduler::Context& context) {
    return std::make_unique<Kind>(options, context);
  });
}

/// The schedulers that follow a curve, and ReduceOnPlateau.
void register_curves(Registry& registry);
void register_plateau(Registry& registry);
/// PolicyLR and PolicyMomentum.
void register_policy_scheduler(Registry& registry);

}  // namespace keel
