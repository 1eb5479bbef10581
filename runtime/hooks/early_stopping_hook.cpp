#include <cmath>

#include "runtime/config/monitor.h"
#include "runtime/core/text.h"
#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"

namespace keel {
namespace {

class EarlyStoppingHook final : public Hook {
 public:
  EarlyStoppingHook(const Options& options, const Context& context)
      : min_delta_(options.get_or("min_delta", 0.1, kNonNegative)),
        patience_(options.get_or<std::int64_t>("patience", 5, kCountOrZero)),
        check_finite_(options.get_or("check_finite", true)),
        threshold_(options.find<double>("stopping_threshold")) {
    const auto metric = options.get<std::string>("monitor");
    monitor_ = make_monitor(options, "monitor", metric, options.find<std::string>("rule"),
                            context.metrics.value_or(std::vector{metric}));
    options.inapplicable({"strict"});  // A metric that is not reported is always an error.
  }

  int default_priority() const override { return 100; }
  bool allows_working_ahead() const override { return true; }

  void after_val_epoch(Run& run, const Scalars& metrics) override {
    const double score = scores_["last"] = metrics.at(monitor_.metric);
    const double* best = scores_.find("best");
    if (std::isfinite(score) &&
        (!best || monitor_.merit(score) >= monitor_.merit(*best) + min_delta_)) {
      scores_["best"] = score;
      waited_ = 0;
    } else {
      ++waited_;
    }
    stop_if_done(run);
  }

  void before_save_checkpoint(Run& /*run*/, Checkpoint& checkpoint) override {
    checkpoint.parts[name()] = {{{"scores", scalars_to_json(scores_)}, {"waited", waited_}}};
  }

  void after_load_checkpoint(Run& run, const Checkpoint& checkpoint) override {
    const State* state = saved_state(checkpoint);
    scores_ = state ? scalars_from_json(state->values.at("scores")) : Scalars{};
    waited_ = state ? state->values.at("waited").get<std::int64_t>() : 0;
    stop_if_done(run);
  }

 private:
  std::optional<std::string> reason_to_stop() const {
    const double* last = scores_.find("last");
    if (!last) return std::nullopt;
    if (check_finite_ && !std::isfinite(*last)) return "is " + format_scalar(*last);
    if (threshold_ && monitor_.merit(*last) > monitor_.merit(*threshold_)) {
      return fmt::format("is {}, past the threshold of {}", format_scalar(*last), *threshold_);
    }
    if (waited_ == 0 || waited_ < patience_) return std::nullopt;
    return fmt::format("has not improved by {} in {} validations", min_delta_, waited_);
  }

  void stop_if_done(Run& run) const {
    const auto reason = reason_to_stop();
    if (!reason) return;
    run.log.info("Stopping early: {} {}", monitor_.metric, *reason);
    run.stop = true;
  }

  Monitor monitor_{};
  double min_delta_;
  std::int64_t patience_;
  bool check_finite_;
  std::optional<double> threshold_;

  Scalars scores_;  // "last" and "best", once there are any.
  std::int64_t waited_ = 0;
};

}  // namespace

void register_early_stopping_hook(Registry& registry) {
  registry.add<Hook, EarlyStoppingHook>("EarlyStoppingHook");
}

}  // namespace keel
