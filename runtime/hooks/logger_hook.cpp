#include <algorithm>
#include <deque>

#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"
#include "runtime/session/metrics_file.h"

namespace keel {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kPaceMemory = 50;  // Steps that the speed and the time left are averaged over.

std::string progress_bar(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t kWidth = 14;
  std::string bar;
  for (std::int64_t i = 0; i < kWidth; ++i) bar += i < done * kWidth / total ? "█" : "░";
  return fmt::format("{} {:3}%", bar, 100 * done / total);
}

// Writes the log lines, metrics.jsonl and, on a terminal, the progress bar.
class LoggerHook final : public Hook {
 public:
  LoggerHook(const Options& options, const Context& context)
      : interval_(context.timeline.steps_in(options.get_or<std::int64_t>("interval", 10, kCount))),
        ignore_last_(options.get_or("ignore_last", true)),
        window_size_(context.timeline.steps_in(
            context.log_processor.get_or<std::int64_t>("window_size", 10, {1, 10'000}))),
        by_epoch_(context.log_processor.get_or("by_epoch", true) && context.timeline.by_epoch) {
    options.inapplicable({"interval_exp_name", "log_metric_by_epoch"});
    context.log_processor.inapplicable({"type", "num_digits", "log_with_hierarchy"});
  }

  int default_priority() const override { return 60; }
  bool allows_working_ahead() const override { return true; }

  void before_train(Run& /*run*/) override { training_clock_.restart(); }

  void after_train_iter(Run& run, const StepReport& report) override {
    if (report.committed) {
      Scalars& entry = window_.emplace_back(report.values);
      entry["time"] = report.seconds;
      entry["data_time"] = report.data_seconds;
      while (std::ssize(window_) > window_size_) window_.pop_front();
    }
    const double weight = 1 / std::min(++steps_timed_, kPaceMemory);
    seconds_per_step_ = std::lerp(seconds_per_step_, report.seconds, weight);
    samples_per_step_ = std::lerp(samples_per_step_, static_cast<double>(report.samples), weight);
    if (is_due(run) && !window_.empty()) write_line(run, report);
    if (should_redraw(run)) draw_training(run);
  }

  void after_train(Run& run) override {
    run.log.info("Finished at step {} after {}{}", run.step,
                 format_duration(training_clock_.seconds()),
                 last_validation_.empty() ? "" : ".  " + format_scalars(last_validation_));
  }

  void after_val_iter(Run& run, const EvaluationBatch& batch, const Predictions& /*p*/) override {
    if (should_redraw(run)) {
      run.log.show_status(progress_bar(batch.number, batch.count) + "  validating");
    }
  }

  void after_test_iter(Run& run, const EvaluationBatch& batch, const Predictions& /*p*/) override {
    if (should_redraw(run)) {
      run.log.show_status(progress_bar(batch.number, batch.count) + "  testing");
    } else if (!run.log.on_terminal() && batch.number % interval_ == 0) {
      run.log.info("Iter(test) [{}/{}]", batch.number, batch.count);
    }
  }

  void after_val_epoch(Run& run, const Scalars& metrics) override {
    last_validation_ = metrics;
    run.metrics.append("val", run.step, run.epoch, metrics);
    run.log.info("{}(val) [{}]  {}", unit(), by_epoch_ ? run.epoch : run.step,
                 format_scalars(metrics));
  }

  void after_test_epoch(Run& run, const Scalars& metrics) override {
    run.metrics.append("test", run.step, run.epoch, metrics);
    run.log.show_status("");
    run.log.info("Test  {}", format_scalars(metrics));
  }

  void before_save_checkpoint(Run& /*run*/, Checkpoint& checkpoint) override {
    Json window = Json::array();
    for (const Scalars& entry : window_) window.push_back(scalars_to_json(entry));
    checkpoint.parts[name()] = {{{"window", window}}};
  }

  void after_load_checkpoint(Run& /*run*/, const Checkpoint& checkpoint) override {
    window_.clear();
    const State* state = saved_state(checkpoint);
    if (!state) return;
    for (const Json& entry : state->values.at("window")) {
      window_.push_back(scalars_from_json(entry));
    }
  }

 private:
  const char* unit() const { return by_epoch_ ? "Epoch" : "Iter"; }

  static std::int64_t step_in_epoch(const Run& run) {
    return (run.step - 1) % run.timeline.steps_per_epoch + 1;
  }

  bool is_due(const Run& run) const {
    const Timeline& timeline = run.timeline;
    if (run.step == timeline.max_steps) return true;
    if (!timeline.by_epoch) return run.step % interval_ == 0;
    const bool logs_last = !ignore_last_ || timeline.steps_per_epoch <= interval_;
    return step_in_epoch(run) % interval_ == 0 || (logs_last && timeline.ends_epoch(run.step));
  }

  bool should_redraw(const Run& run) {
    if (!run.log.on_terminal() || redraw_clock_.seconds() < kRedrawSeconds) return false;
    redraw_clock_.restart();
    return true;
  }

  Scalars means() const {
    Scalars sums;
    Scalars counts;
    for (const Scalars& entry : window_) {
      for (const auto& [key, value] : entry) {
        sums[key] += value;
        ++counts[key];
      }
    }
    for (auto& [key, sum] : sums) sum /= counts[key];
    return sums;
  }

  std::string pace(const Run& run) const {
    const auto left = static_cast<double>(run.timeline.max_steps - run.step);
    return fmt::format("{:.1f} samples/s  {} left", samples_per_step_ / seconds_per_step_,
                       format_duration(left * seconds_per_step_));
  }

  void write_line(Run& run, const StepReport& report) const {
    Scalars values = report.rates;
    for (const auto& [key, mean] : means()) values[key] = mean;
    if (report.memory) values["memory"] = static_cast<double>(*report.memory) / kMebibyte;
    run.metrics.append("train", run.step, run.epoch, values);

    const std::string position = by_epoch_
                                     ? fmt::format("[{}][{}/{}]", run.epoch, step_in_epoch(run),
                                                   run.timeline.steps_per_epoch)
                                     : fmt::format("[{}/{}]", run.step, run.timeline.max_steps);
    const std::string line =
        fmt::format("{}(train) {}  {}  {}", unit(), position, format_scalars(values), pace(run));
    if (run.log.on_terminal()) {
      run.log.note_in_file(line);
    } else {
      run.log.info("{}", line);
    }
  }

  void draw_training(Run& run) const {
    const Timeline& timeline = run.timeline;
    const std::string position = by_epoch_
                                     ? fmt::format("epoch {}/{}", run.epoch, timeline.max_epochs())
                                     : fmt::format("step {}/{}", run.step, timeline.max_steps);
    run.log.show_status(fmt::format("{}  {}  loss {}  {}",
                                    progress_bar(run.step, timeline.max_steps), position,
                                    format_scalar(means()["loss"]), pace(run)));
  }

  std::int64_t interval_;
  bool ignore_last_;
  std::int64_t window_size_;
  bool by_epoch_;

  std::deque<Scalars> window_;
  Scalars last_validation_;
  double steps_timed_ = 0;
  double seconds_per_step_ = 0;
  double samples_per_step_ = 0;
  Stopwatch training_clock_;
  Stopwatch redraw_clock_;
};

}  // namespace

void register_logger_hook(Registry& registry) { registry.add<Hook, LoggerHook>("LoggerHook"); }

}  // namespace keel
