#include "launch/commands.h"
#include "runtime/commands/testing.h"
#include "runtime/engine/requirements.h"
#include "runtime/engine/runner.h"

namespace keel {
namespace {

// --test-last is about the last weights, even if the config would not save them.
class SaveAtEnd final : public Hook {
 public:
  bool allows_working_ahead() const override { return true; }
  void after_train(Run& run) override { run.checkpoint_reason = "end"; }
};

void set_by_flag(Node& config, const char* flag, const std::string& path, Node value = {}) {
  value.origin = Origin::of_override(flag);
  apply_overrides(config, {{path, std::move(value)}});
}

void apply_validation_flags(Node& config, bool validates) {
  if (!validates) {
    set_by_flag(config, "--no-validate", "val_cfg");
    if (config.find("default_hooks.checkpoint.save_best")) {
      set_by_flag(config, "--no-validate", "default_hooks.checkpoint.save_best");
    }
  } else if (!Options(config).has("val_dataloader")) {
    throw InputError("--validate needs validation data, and the config has none");
  } else if (!has_validation(Options(config))) {
    set_by_flag(config, "--validate", "val_cfg", {Node::Map{}});
  }
}

// As in the toolboxes, a config that names a checkpoint to resume from comes first.
void apply_auto_resume(Node& config) {
  const Node* setting = config.child("resume");
  const bool* resumes = setting ? setting->get_if<bool>() : nullptr;
  if (!resumes || !*resumes) set_by_flag(config, "--auto-resume", "resume", {std::string("auto")});
}

void require_test_data(const Node& config, const Registry& registry) {
  const Options options(config);
  if (!options.has("test_dataloader") && !options.has("val_dataloader")) {
    throw InputError("--test-last and --test-best need test data, and the config has none");
  }
  require_testing_components(config, options.has("test_dataloader") ? "test" : "val", registry);
}

// Returns false if a signal interrupted the test.
bool test_link(const Node& config, const fs::path& link, const Host& host) {
  // The other ranks wait here until the leader has saved.
  const bool exists = host.group.gather(fs::exists(link)).front();
  if (exists) return test_weights(config, link, host).has_value();
  host.log.warn("there is no {} to test\nA run keeps its best checkpoint if it has `save_best`.",
                link.string());
  return true;
}

}  // namespace

int train(Node config, const Arguments& arguments, const Host& host) {
  if (arguments.validates) apply_validation_flags(config, *arguments.validates);
  if (arguments.resumes_automatically) apply_auto_resume(config);
  if (arguments.tests_last || arguments.tests_best) require_test_data(config, host.registry);

  fs::path checkpoints;
  {
    Runner runner(config, host, arguments.resume);
    if (arguments.tests_last) runner.add_hook(std::make_unique<SaveAtEnd>());
    Process::stop_on_signals();  // Until here there is nothing to save.
    if (const int signal = runner.run(); signal != 0) return signal;
    checkpoints = runner.state().folder.path() / "checkpoints";
  }
  const bool is_done = (!arguments.tests_last || test_link(config, checkpoints / "last", host)) &&
                       (!arguments.tests_best || test_link(config, checkpoints / "best", host));
  return is_done ? 0 : host.stop_signal();
}

}  // namespace keel
