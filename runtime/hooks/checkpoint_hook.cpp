#include <algorithm>
#include <cmath>

#include "runtime/config/monitor.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"

namespace keel {
namespace {

constexpr std::int64_t kUsualIterations = 1000;

std::vector<Monitor> read_monitors(const Options& options, const Hook::Context& context) {
  const auto metrics = options.one_or_many<std::string>("save_best");
  const auto rules = options.one_or_many<std::string>("rule");
  if (rules.size() > 1 && rules.size() != metrics.size()) {
    options.fail("rule", "must be one rule, or one for each metric of `save_best`");
  }
  std::vector<Monitor> monitors;
  for (std::size_t i = 0; context.metrics && i < metrics.size(); ++i) {
    const bool is_main = metrics[i] == "auto" && !context.metrics->empty();
    std::optional<std::string> rule;
    if (!rules.empty()) rule = rules[i % rules.size()];
    monitors.push_back(make_monitor(options, "save_best",
                                    is_main ? context.metrics->front() : metrics[i], rule,
                                    *context.metrics));
  }
  return monitors;
}

// Decides when to save. The runner does the saving.
class CheckpointHook final : public Hook {
 public:
  CheckpointHook(const Options& options, const Context& context)
      : minutes_(options.find<double>("interval_minutes", kPositive)),
        keep_(options.get_or<std::int64_t>("max_keep_ckpts", -1, {-1, kCount.high})),
        save_last_(options.get_or("save_last", true)),
        monitors_(read_monitors(options, context)) {
    const Timeline& timeline = context.timeline;
    const auto interval = options.find<std::int64_t>("interval", {-1, kCount.high});
    const bool by_epoch = options.get_or("by_epoch", timeline.by_epoch || interval.has_value());
    const auto in_steps = [&](std::int64_t count) {
      return by_epoch ? count * timeline.steps_per_epoch : timeline.steps_in(count);
    };
    const std::int64_t usual = by_epoch ? 1 : kUsualIterations;
    interval_ = in_steps(std::max<std::int64_t>(interval.value_or(minutes_ ? 0 : usual), 0));
    begin_ = in_steps(options.get_or<std::int64_t>("save_begin", 0, kCountOrZero));
    options.supports_only("save_optimizer", "true");
    options.supports_only("save_param_scheduler", "true");
    for (const char* key : {"out_dir", "filename_tmpl", "published_keys"}) {
      options.supports_only(key, "null");
    }
  }

  int default_priority() const override { return 90; }
  bool allows_working_ahead() const override { return true; }

  void before_train(Run& run) override {
    run.checkpoints_kept = keep_;
    since_save_.restart();
  }

  void after_train_iter(Run& run, const StepReport& /*report*/) override {
    if (run.step < begin_) return;
    const bool counted = interval_ > 0 && (run.step - begin_) % interval_ == 0;
    const bool timed = minutes_ && since_save_.seconds() >= *minutes_ * 60;
    if (counted || timed) run.checkpoint_reason = "interval";
    // Saved before the last validation, so that nothing there can cost the run.
    if (save_last_ && run.step == run.timeline.max_steps) run.checkpoint_reason = "end";
    if (counted || timed) since_save_.restart();
  }

  void after_val_epoch(Run& run, const Scalars& metrics) override {
    for (const Monitor& monitor : monitors_) {
      const double score = metrics.at(monitor.metric);
      const double* best = best_.find(monitor.metric);
      if (!std::isfinite(score) || (best && monitor.merit(score) <= monitor.merit(*best))) continue;
      best_[monitor.metric] = score;
      run.links[link_name(monitor)] = run.step;
      run.checkpoint_reason = Checkpoint::kSavedAsBest;
      run.log.info("The best {} so far is {}, at step {}", monitor.metric, format_scalar(score),
                   run.step);
    }
  }

  void after_train(Run& run) override {
    if (save_last_) run.checkpoint_reason = "end";
  }

  void before_save_checkpoint(Run& /*run*/, Checkpoint& checkpoint) override {
    checkpoint.parts[name()] = {{{"best", scalars_to_json(best_)}}};
  }

  void after_load_checkpoint(Run& /*run*/, const Checkpoint& checkpoint) override {
    const State* state = saved_state(checkpoint);
    best_ = state ? scalars_from_json(state->values.at("best")) : Scalars{};
  }

 private:
  std::string link_name(const Monitor& monitor) const {
    if (&monitor == &monitors_.front()) return "best";
    std::string link = "best_" + monitor.metric;
    std::ranges::replace(link, '/', '_');
    return link;
  }

  std::optional<double> minutes_;
  std::int64_t keep_;
  bool save_last_;
  std::vector<Monitor> monitors_;
  std::int64_t interval_;
  std::int64_t begin_;

  Scalars best_;
  Stopwatch since_save_;
};

}  // namespace

void register_checkpoint_hook(Registry& registry) {
  registry.add<Hook, CheckpointHook>("CheckpointHook");
}

}  // namespace keel
