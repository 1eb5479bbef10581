#include <algorithm>
#include <cmath>

#include "runtime/engine/hook.h"
#include "runtime/hooks/hooks.h"

namespace keel {
namespace {

// Keeps an average of the weights, which validation scores. As upstream, a checkpoint's model is
// the average, and the live weights are kept beside it.
class EmaHook final : public Hook {
 public:
  EmaHook(const Options& options, const Context& context)
      : kind_(options.choice("ema_type",
                             {{"ExponentialMovingAverage", Kind::exponential},
                              {"MomentumAnnealingEMA", Kind::annealed},
                              {"StochasticWeightAverage", Kind::uniform}},
                             Kind::exponential)),
        update_buffers_(options.get_or("update_buffers", false)),
        iterations_per_step_(static_cast<double>(context.timeline.iterations_per_step)) {
    const Timeline& timeline = context.timeline;
    if (kind_ != Kind::uniform) momentum_ = options.get_or("momentum", 2e-4, {0, 1, true});
    if (kind_ == Kind::annealed) gamma_ = options.get_or("gamma", 100.0, kPositive);
    const auto interval = options.get_or<std::int64_t>("interval", 1, kCount);
    interval_ = timeline.steps_in(interval);
    upstream_updates_ =
        static_cast<double>(interval_) * iterations_per_step_ / static_cast<double>(interval);

    const auto epoch = options.get_or<std::int64_t>("begin_epoch", 0, kCountOrZero);
    const auto iteration = options.get_or<std::int64_t>("begin_iter", 0, kCountOrZero);
    if (epoch > 0 && iteration > 0) options.fail("begin_iter", "excludes `begin_epoch`");
    first_step_ =
        epoch > 0 ? (epoch - 1) * timeline.steps_per_epoch + 1 : timeline.steps_in(iteration);
    options.inapplicable({"strict_load", "device"});
  }

  bool allows_working_ahead() const override { return true; }

  void before_train(Run& run) override {
    if (names_.empty()) attach(run.model);
  }

  void after_train_iter(Run& run, const StepReport& report) override {
    if (!report.committed) return;
    const at::NoGradGuard no_grad;
    if (updates_ == 0) {
      at::_foreach_copy_(average_, live_);
    } else if (updates_ % interval_ == 0) {
      at::_foreach_lerp_(average_, live_, weight());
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
  enum class Kind : std::uint8_t { exponential, annealed, uniform };

  void attach(const Model& model) {
    names_.clear();
    live_.clear();
    average_.clear();
    const auto parameters = model.named_parameters();
    for (const auto& [key, tensor] : model.weights()) {
      if (!tensor.is_floating_point() || (!update_buffers_ && !parameters.contains(key))) continue;
      names_.push_back(key);
      live_.push_back(tensor.detach());
      average_.push_back(tensor.detach().clone());
    }
  }

  // The share of the live weights in the next average.
  double weight() const {
    const auto updates = static_cast<double>(updates_);
    if (kind_ == Kind::uniform) return 1 / (updates / static_cast<double>(interval_) + 1);
    const double momentum = std::max(momentum_, gamma_ / (gamma_ + updates * iterations_per_step_));
    return upstream_updates_ == 1 ? momentum : 1 - std::pow(1 - momentum, upstream_updates_);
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
    for (std::size_t i = 0; i < names_.size(); ++i) result[names_[i]] = tensors[i];
    return result;
  }

  Kind kind_;
  bool update_buffers_;
  double iterations_per_step_;
  double momentum_ = 0;
  double gamma_ = 0;
  std::int64_t interval_;
  // How many of MMEngine's updates, made every few micro-batches, one update here stands for.
  double upstream_updates_;
  std::int64_t first_step_;

  std::vector<std::string> names_;
  std::vector<at::Tensor> live_;
  std::vector<at::Tensor> average_;
  std::int64_t updates_ = 0;
};

}  // namespace

void register_ema_hook(Registry& registry) { registry.add<Hook, EmaHook>("EMAHook"); }

}  // namespace keel
