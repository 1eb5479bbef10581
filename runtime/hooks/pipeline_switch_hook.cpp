#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"

namespace keel {

namespace {

// Gives the training data another pipeline once `switch_epoch` epochs are done.
class PipelineSwitchHook final : public Hook {
 public:
  PipelineSwitchHook(const Options& options, const Context& context) {
    const auto epochs = options.get<std::int64_t>("switch_epoch", kCountOrZero);
    if (context.metrics && !context.timeline.by_epoch) {
      options.fail("switch_epoch", "counts epochs, and train_cfg counts iterations");
    }
    if (!options.has("switch_pipeline")) options.fail_missing("switch_pipeline");
    change_ = {epochs * context.timeline.steps_per_epoch + 1,
               std::make_shared<Pipeline>(options.sections("switch_pipeline"), *context.registry)};
  }

  bool allows_working_ahead() const override { return true; }
  std::vector<Switch> switches() const override { return {change_}; }

  void before_train_epoch(Run& run) override {
    if (run.step + 1 == change_.first_step) run.log.info("Switching to the pipeline of {}", name());
  }

 private:
  Switch change_{};
};

}  // namespace

void register_pipeline_switch_hook(Registry& registry) {
  registry.add<Hook, PipelineSwitchHook>("mmdet.PipelineSwitchHook");
}

}  // namespace keel
