#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"
#include "runtime/report/event_file.h"
#include "runtime/report/findings.h"
#include "runtime/report/markup.h"
#include "runtime/report/sections.h"
#include "runtime/session/metrics_file.h"
#include "runtime/session/thresholds.h"
#include "runtime/session/work_folder.h"

namespace keel {
namespace {

// Reporting gets a hundredth of a run's time at most.
constexpr double kRestPerSecond = 100;

constexpr std::string_view kFindingsStart = "<section id=findings>";
constexpr std::string_view kFindingsEnd = "</section>";

bool is_users_page(const fs::path& page) {
  return fs::is_regular_file(page) &&
         read_file(page, kGibibyte).find(kFindingsStart) == std::string::npos;
}

// The findings in an existing report, so that a resumed run shows its last validation until it has
// another.
std::string findings_in(const fs::path& report) {
  if (!fs::exists(report)) return {};
  const std::string page = read_file(report, kGibibyte);
  const std::size_t mark = page.find(kFindingsStart);
  if (mark == std::string::npos) return {};
  const std::size_t start = mark + kFindingsStart.size();
  return page.substr(start, page.find(kFindingsEnd, start) - start);
}

// Keeps report.html and TensorBoard's events current.
class ReportHook final : public Hook {
 public:
  explicit ReportHook(const Options& options)
      : has_page_(options.get_or("html", true)),
        has_events_(options.get_or("tensorboard", true)),
        pictures_(options.get_or<std::int64_t>("pictures", 6, {0, 100})),
        interval_(options.get_or("interval_seconds", 10.0, kNonNegative)) {}

  int default_priority() const override { return 70; }
  bool allows_working_ahead() const override { return true; }

  void before_train(Run& run) override {
    is_training_ = true;
    attempt(run, [&] {
      if (run.step > 0) findings_html_ = findings_in(page_path(run));
      if (!has_events_) return;
      events_.emplace(run.folder.tensorboard());
      events_->start_at(run.step + 1);
      run.metrics.listen([this, &run](auto phase, std::int64_t step, const Scalars& values) {
        attempt(run, [&] { events_->add_scalars(phase, step, values); });
      });
    });
    publish(run, "Running");
  }

  void after_load_checkpoint(Run& run, const Checkpoint& /*checkpoint*/) override {
    if (events_) attempt(run, [&] { events_->start_at(run.step + 1); });
  }

  void after_train_iter(Run& run, const StepReport& /*report*/) override { publish_if_due(run); }

  void before_val_epoch(Run& run) override { gathering_.emplace(run, pictures_); }

  void after_val_iter(Run& /*run*/, const EvaluationBatch& batch,
                      const Predictions& predictions) override {
    gathering_->add(batch, predictions.fields);
  }

  void after_val_epoch(Run& run, const Scalars& metrics) override {
    gathering_->finish(run, metrics);
    attempt(run, [&] {
      // Thresholds that a test set chose would flatter its scores, so a validation's stay.
      const fs::path file = thresholds_file(run.folder.path(), run.step);
      const Scalars thresholds = gathering_->thresholds();
      if (!thresholds.empty() && (is_training_ || !fs::exists(file)))
        write_thresholds(file, thresholds);
    });
    unpublished_ = std::exchange(gathering_, std::nullopt);
    publish_if_due(run);
  }

  void before_test_epoch(Run& run) override { before_val_epoch(run); }
  void after_test_iter(Run& run, const EvaluationBatch& batch, const Predictions& p) override {
    after_val_iter(run, batch, p);
  }
  void after_test_epoch(Run& run, const Scalars& metrics) override {
    after_val_epoch(run, metrics);
  }

  void after_train(Run& /*run*/) override { is_finished_ = true; }

  void after_run(Run& run) override {
    // A test that was interrupted leaves the report of an earlier one.
    if (!is_training_ && gathering_) return;
    publish(run, is_finished_ || !is_training_ ? "Finished" : "Stopped");
    if (has_page_ && !has_failed_) run.log.info("The report is {}", page_path(run).string());
  }

  void after_failure(Run& run, const Error& error) override {
    publish(run, "Failed", error.what());
  }

 private:
  fs::path page_path(const Run& run) const {
    if (!page_path_.empty()) return page_path_;
    page_path_ = run.folder.path() / (is_training_ ? "report.html" : "test_report.html");
    while (is_users_page(page_path_)) page_path_ = beside_users_file(page_path_);
    return page_path_;
  }

  // A report that cannot be made must not end the run.
  void attempt(Run& run, const auto& action) {
    try {
      if (run.group.is_leader()) action();
    } catch (const std::exception& exception) {
      if (std::exchange(has_failed_, true)) return;
      run.log.warn("the report is not up to date: {}", as_error(exception).what());
    }
  }

  void publish_if_due(Run& run) {
    if (since_publishing_.seconds() >= std::max(interval_, rest_)) publish(run, "Running");
  }

  void publish(Run& run, std::string_view state, std::string_view error = {}) {
    const Stopwatch clock;
    if (const auto findings = std::exchange(unpublished_, std::nullopt)) {
      std::vector<Drawing> pictures;
      attempt(run, [&] {
        pictures = findings->draw();
        for (int number = 0; const auto& [name, png, labels] : pictures) {
          if (events_) events_->add_image(fmt::format("val/{}", number++), findings->step(), png);
        }
      });
      findings_html_ = findings->to_html(pictures);
    }
    if (has_page_) {
      attempt(run, [&] { write_file_atomically(page_path(run), page(run, state, error)); });
    }
    rest_ = kRestPerSecond * clock.seconds();
    since_publishing_.restart();
  }

  std::string page(const Run& run, std::string_view state, std::string_view error) const {
    std::string body;
    if (is_training_) {
      body = fmt::format("<p class=soft>{} at step {} of {}</p>\n", state, run.step,
                         run.timeline.max_steps);
    } else {
      body = fmt::format("<p class=soft>Test of {}</p>\n", html::escape(run.tested_weights));
    }
    if (!error.empty()) body += fmt::format("<pre>{}</pre>\n", html::escape(error));
    if (is_training_) body += report_curves({read_metrics(run.metrics.path())});
    body += fmt::format("{}{}{}\n", kFindingsStart, findings_html_, kFindingsEnd);
    if (is_training_) body += report_incidents(run.folder.incidents()) + report_time(run.progress);
    return html::page(fs::canonical(run.folder.path()).filename().string(), body,
                      state == "Running");
  }

  bool has_page_;
  bool has_events_;
  std::int64_t pictures_;
  double interval_;

  bool is_training_ = false;
  bool is_finished_ = false;
  bool has_failed_ = false;
  mutable fs::path page_path_;
  std::optional<EventFile> events_;
  std::optional<Findings> gathering_;
  std::optional<Findings> unpublished_;
  std::string findings_html_;
  Stopwatch since_publishing_;
  double rest_ = 0;
};

}  // namespace

void register_report_hook(Registry& registry) { registry.add<Hook, ReportHook>("ReportHook"); }

}  // namespace keel
