#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"
#include "runtime/session/work_folder.h"
#include "runtime/tracking/mlflow_sender.h"

namespace keel {
namespace {

// Sends the lines of metrics.jsonl to an MLflow server. It stands for upstream's MLflowVisBackend.
class MlflowHook final : public Hook {
 public:
  MlflowHook(const Options& options, const Context& context) : settings_(options, *context.config) {
    options.inapplicable({"save_dir", "artifact_suffix", "name"});
  }

  bool allows_working_ahead() const override { return true; }

  void before_train(Run& run) override {
    if (!run.group.is_leader()) return;
    if (!settings_.uri.starts_with("http://") && !settings_.uri.starts_with("https://")) {
      run.log.warn(
          "nothing is logged to MLflow, since Keel can only log to a server\nSet tracking_uri or "
          "MLFLOW_TRACKING_URI to its http or https address.");
      return;
    }
    if (settings_.run_name.empty())
      settings_.run_name = fs::canonical(run.folder.path()).filename();
    const fs::path record = run.folder.path() / "mlflow.json";
    if (run.step == 0) fs::remove(record);
    sender_.emplace(settings_, record, run.config, read_metrics(run.metrics.path()), run.log);
    run.metrics.listen([this](std::string_view phase, std::int64_t step, const Scalars& values) {
      sender_->add({std::string(phase), step, values});
    });
  }

  void after_train(Run& /*run*/) override { is_finished_ = true; }
  void after_run(Run& /*run*/) override { end(is_finished_ ? "FINISHED" : "KILLED"); }
  void after_failure(Run& /*run*/, const Error& /*error*/) override { end("FAILED"); }

 private:
  void end(const std::string& status) {
    if (sender_ && !std::exchange(has_ended_, true)) sender_->finish(status);
  }

  MlflowSettings settings_;
  std::optional<MlflowSender> sender_;
  bool is_finished_ = false;
  bool has_ended_ = false;
};

}  // namespace

void register_mlflow_hook(Registry& registry) {
  registry.add<Hook, MlflowHook>("MLflowVisBackend");
}

}  // namespace keel
