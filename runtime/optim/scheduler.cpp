#include "runtime/optim/scheduler.h"

#include <cmath>

namespace keel {

Scheduler::Scheduler(const Options& options, const Context& context, bool needs_clock)
    : target_(context.target), by_epoch_(options.get_or("by_epoch", true)) {
  const Timeline& timeline = context.timeline;
  options.inapplicable({"verbose"});
  options.supports_only("last_step", "-1");
  if (options.get_or("convert_to_iter_based", false)) {
    if (!by_epoch_) options.fail("convert_to_iter_based", "needs `by_epoch: true`");
    by_epoch_ = false;
    unit_ = timeline.steps_per_epoch * timeline.iterations_per_step;
  }
  if (by_epoch_ && !timeline.by_epoch && needs_clock) {
    options.fail({},
                 "counts epochs, so it would never advance in an iteration-based loop\n"
                 "Add `by_epoch: false`, and give its lengths in iterations.");
  }

  const auto read_clock = [&](std::string_view key, std::int64_t fallback) {
    if (!options.has(key)) return fallback;
    if (unit_ == 1) return options.get<std::int64_t>(key, kCountOrZero);
    return static_cast<std::int64_t>(options.get<double>(key, kCountOrZero) *
                                     static_cast<double>(unit_));
  };
  begin_ = read_clock("begin", 0);
  end_ = read_clock(
      "end", by_epoch_ ? timeline.max_epochs() : timeline.max_steps * timeline.iterations_per_step);
  if (end_ <= begin_ && options.has("end")) options.fail("end", "must be after `begin`");
}

void add_scheduler(Registry& registry, const std::string& name,
                   const Registry::Factory<Scheduler>& factory) {
  const auto add = [&](const std::string& suffix, double Rates::* target) {
    registry.add<Scheduler>(name + suffix, [=](const Options& options, Scheduler::Context context) {
      context.target = target;
      if (!target) {
        if (!options.has("param_name")) options.fail_missing("param_name");
        context.target = options.choice<double Rates::*>(
            "param_name", {{"lr", &Rates::lr}, {"momentum", &Rates::momentum}}, nullptr);
      }
      return factory(options, context);
    });
  };
  add("LR", &Rates::lr);
  add("Momentum", &Rates::momentum);
  add("ParamScheduler", nullptr);
}

}  // namespace keel
