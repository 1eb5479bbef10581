#include <algorithm>
#include <cmath>

#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"
#include "runtime/hooks/weight_average.h"

namespace keel {
namespace {

// MMEngine's EMAHook: keeps a moving average of the weights, which validation scores. As in
// MMEngine, a checkpoint's model is the average, and the live weights are kept beside it.
class EmaHook final : public Hook {
 public:
  EmaHook(const Options& options, const Context& context)
      : update_buffers_(options.get_or("update_buffers", false)) {
    const Timeline& timeline = context.timeline;
    const auto interval = options.get_or<std::int64_t>("interval", 1, kCount);
    interval_ = timeline.steps_in(interval);
    const auto iterations = static_cast<double>(timeline.iterations_per_step);
    rule_ = context.registry->build_named<WeightAverage>(
        options, "ema_type",
        {iterations, interval_,
         static_cast<double>(interval_) * iterations / static_cast<double>(interval)},
        "ExponentialMovingAverage");

    const auto epoch = options.get_or<std::int64_t>("begin_epoch", 0, kCountOrZero);
    const auto iteration = options.get_or<std::int64_t>("begin_iter", 0, kCountOrZero);
    if (epoch > 0 && iteration > 0) options.fail("begin_iter", "excludes `begin_epoch`");
    first_step_ =
        epoch > 0 ? (epoch - 1) * timeline.steps_per_epoch + 1 : timeline.steps_in(iteration);
    options.inapplicable({"strict_load", "device"});
  }

  bool allows_working_ahead() const override { return true; }

  void before_train(Run& run) override {
    if (places_.empty()) attach(run.model);
  }

  void after_train_iter(Run& run, const StepReport& report) override {
    if (!report.committed) return;
    const at::NoGradGuard no_grad;
    if (updates_ == 0) {
      at::_foreach_copy_(average_, live_);
    } else if (updates_ % interval_ == 0) {
      at::_foreach_lerp_(average_, live_, rule_->share(updates_));
    }
    if (run.step >= first_step_) ++updates_;
  }

  void before_val(Run& /*run*/) override { swap(); }
  void after_val(Run& /*run*/) override { swap(); }

  void before_save_checkpoint(Run& /*run*/, Checkpoint& checkpoint) override {
    checkpoint.parts[name()] = {{{"updates", updates_}}, by_name(live_)};
    TensorMap& model = checkpoint.parts.at(Checkpoint::kModel).tensors;
    for (const auto& [key, average] : by_name(average_)) model[key] = average;
  }

  void after_load_checkpoint(Run& run, const Checkpoint& checkpoint) override {
    attach(run.model);  // The model now holds the saved average.
    const State* state = saved_state(checkpoint);
    updates_ = state ? state->values.at("updates").get<std::int64_t>() : 0;
    if (state) restore_tensors(by_name(live_), state->tensors);
  }

 private:
  void attach(const Model& model) {
    places_.clear();
    live_.clear();
    average_.clear();
    const auto parameters = model.named_parameters();
    std::map<const c10::TensorImpl*, std::size_t> seen;
    for (const auto& [key, tensor] : model.weights()) {
      if (!tensor.is_floating_point() || (!update_buffers_ && !parameters.contains(key))) continue;
      const auto [entry, is_new] = seen.try_emplace(tensor.unsafeGetTensorImpl(), live_.size());
      places_[key] = entry->second;
      if (!is_new) continue;
      live_.push_back(tensor.detach());
      average_.push_back(tensor.detach().clone());
    }
  }

  void swap() const {
    for (std::size_t i = 0; i < live_.size(); ++i) {
      const at::Tensor held = live_[i].clone();
      live_[i].copy_(average_[i]);
      average_[i].copy_(held);
    }
  }

  TensorMap by_name(const std::vector<at::Tensor>& tensors) const {
    TensorMap result;
    for (const auto& [key, place] : places_) result[key] = tensors[place];
    return result;
  }

  bool update_buffers_;
  std::int64_t interval_;
  std::unique_ptr<WeightAverage> rule_;
  std::int64_t first_step_;
  // Each name's index in `live_` and `average_`. A weight that layers share has one index for all
  // its names.
  std::map<std::string, std::size_t> places_;
  std::vector<at::Tensor> live_;
  std::vector<at::Tensor> average_;
  std::int64_t updates_ = 0;
};

}  // namespace

void register_ema_hook(Registry& registry) { registry.add<Hook, EmaHook>("EMAHook"); }

}  // namespace keel
