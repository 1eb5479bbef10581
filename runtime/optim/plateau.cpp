#include <algorithm>
#include <limits>

#include "runtime/config/monitor.h"
#include "runtime/optim/scheduler.h"

namespace keel {
namespace {

// Lowers the learning rate when a validation metric stops improving.
class ReduceOnPlateau final : public Scheduler {
 public:
  ReduceOnPlateau(const Options& options, const Context& context)
      : Scheduler(options, context, /*needs_clock=*/false),
        timeline_(context.timeline),
        monitor_(make_monitor(options, "monitor", options.get_or<std::string>("monitor", "loss"),
                              options.get_or<std::string>("rule", "less"), context.metrics)),
        factor_(options.get_or("factor", 0.1, kFraction)),
        patience_(options.get_or<std::int64_t>("patience", 10, kCountOrZero)),
        cooldown_(options.get_or<std::int64_t>("cooldown", 0, kCountOrZero)),
        threshold_(options.get_or("threshold", 1e-4, kNonNegative)),
        relative_(options.one_of("threshold_rule", {"rel", "abs"}) == "rel"),
        floor_(options.get_or("min_value", 0.0, kNonNegative)),
        smallest_change_(options.get_or("eps", 1e-8, kNonNegative)) {
    if (!by_epoch()) options.fail("by_epoch", "must be true: this scheduler follows validations");
  }

  double advance(std::int64_t /*tick*/, double value, double /*base*/) const override {
    return value;
  }

  std::optional<std::string> monitor() const override { return monitor_.metric; }

  double react(std::span<const Validation> history, double value) const override {
    const double lowered = std::max(value * factor_, floor_);
    return ends_in_plateau(history) && value - lowered > smallest_change_ ? lowered : value;
  }

 private:
  bool ends_in_plateau(std::span<const Validation> history) const {
    double best = monitor_.merit(-std::numeric_limits<double>::infinity());
    std::int64_t bad = 0;
    std::int64_t cooling = 0;
    bool plateau = false;
    for (const Validation& validation : history) {
      plateau = false;
      const double* score = validation.metrics.find(monitor_.metric);
      const std::int64_t epoch = timeline_.by_epoch ? timeline_.epoch_of(validation.step) : 0;
      if (!score || !is_active(epoch)) continue;
      const bool better = improves(*score, best);
      if (better) best = *score;
      bad = better || cooling > 0 ? 0 : bad + 1;
      cooling = std::max<std::int64_t>(cooling - 1, 0);
      plateau = bad > patience_;
      if (plateau) {
        cooling = cooldown_;
        bad = 0;
      }
    }
    return plateau;
  }

  bool improves(double score, double best) const {
    const double margin = monitor_.merit(threshold_);
    return monitor_.merit(score) > monitor_.merit(relative_ ? best * (1 + margin) : best + margin);
  }

  Timeline timeline_;
  Monitor monitor_;
  double factor_;
  std::int64_t patience_;
  std::int64_t cooldown_;
  double threshold_;
  bool relative_;
  double floor_;
  double smallest_change_;
};

}  // namespace

void register_plateau(Registry& registry) {
  add_scheduler<ReduceOnPlateau>(registry, "ReduceOnPlateau");
}

}  // namespace keel
