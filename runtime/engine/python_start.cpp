#include "runtime/engine/python_start.h"

#include <algorithm>

#include "runtime/import/optimizer_state.h"
#include "runtime/import/position.h"

namespace keel {
namespace {

constexpr const char* kEmaPart = "EMAHook";

std::optional<std::int64_t> iterations_between_saves(const Options& config) {
  const Options hook = config.section("default_hooks").section("checkpoint");
  const auto interval = hook.get_or<std::int64_t>("interval", 0);
  if (interval <= 0 || hook.get_or("by_epoch", true)) return std::nullopt;
  return interval;
}

bool follows_plateaus(const Options& config) {
  return std::ranges::any_of(
      config.one_or_many_sections("param_scheduler"), [](const Options& scheduler) {
        return unscoped(scheduler.get<std::string>("type")).starts_with("ReduceOnPlateau");
      });
}

class Importer {
 public:
  Importer(const PythonCheckpoint& file, Training& training, const Options& config, Log& log)
      : file_(file),
        training_(training),
        config_(config),
        timeline_(training.loop.timeline()),
        fitter_(file, *training.model, training.data, log),
        position_(position_in_run(file.progress, timeline_, iterations_between_saves(config))),
        checkpoint_{position_.step, timeline_.epoch_of(position_.step)},
        losses_(position_.losses) {
    training.save(checkpoint_);
  }

  void take_weights() {
    TensorMap& model = checkpoint_.parts[Checkpoint::kModel].tensors = fitter_.weights();
    const std::optional<int> priority = training_.hooks.priority_of(kEmaPart);
    if (file_.ema_tensors.empty()) {
      if (priority) losses_.emplace_back("the EMA, which the file lacks");
      return;
    }
    TensorMap trained = fitter_.fit(file_.ema_tensors);
    if (!has_average_first(priority)) std::swap(model, trained);
    if (!priority) {
      model = std::move(trained);
      losses_.emplace_back("the EMA, since the config has no EMAHook");
      return;
    }
    // Counters are not averaged.
    for (auto& [name, tensor] : model) {
      if (!tensor.is_floating_point()) tensor = trained.at(name);
    }
    const std::int64_t updates = file_.progress.framework == Framework::mmengine
                                     ? timeline_.steps_in(file_.ema_iterations)
                                     : position_.step;
    checkpoint_.parts[kEmaPart] = {{{"updates", updates}}, std::move(trained)};
  }

  void take_optimizer(bool allow_changes) {
    State& state = checkpoint_.parts.at("optimizer");
    if (!file_.optimizer) {
      losses_.emplace_back("the optimizer's state, which the file lacks");
      return;
    }
    try {
      ImportedOptimizer imported =
          import_optimizer(file_, fitter_, *training_.model, state, position_.step);
      state = std::move(imported.state);
      std::ranges::move(imported.losses, std::back_inserter(losses_));
      const auto first = imported.rates.find(training_.step.parameters().list().front().name);
      if (first != imported.rates.end()) take_rate(first->second);
    } catch (const InputError& error) {
      if (!allow_changes) {
        throw InputError(
            "{}: its optimizer does not match the config's: {}\nUse the config that the run had. "
            "To "
            "go on with an optimizer that starts over, add --allow-changes.",
            file_.path.string(), error.what());
      }
      losses_.push_back(fmt::format("the optimizer's state, since {}", error.what()));
    }
  }

  void take_loss_scale() {
    const auto part = checkpoint_.parts.find("loss_scaler");
    const bool scales = part != checkpoint_.parts.end();
    if (scales && file_.loss_scale) {
      part->second.values["scale"] = file_.loss_scale->scale;
      part->second.values["sound_steps"] = file_.loss_scale->sound_steps;
    } else if (scales) {
      losses_.emplace_back("the loss scale, which the file lacks");
    } else if (file_.loss_scale) {
      losses_.emplace_back("the loss scale, since this run is not in fp16");
    }
  }

  Checkpoint finish(Log& log) && {
    if (file_.has_best_score) losses_.emplace_back("the best score so far");
    const auto seed = config_.section("randomness").find<std::int64_t>("seed");
    if (seed && file_.seed && seed != file_.seed) {
      losses_.push_back(fmt::format("the seed {}, since the config sets another", *file_.seed));
    }
    // No run of Python can hand these on, so they alone are no reason for a warning.
    constexpr std::string_view kDraws = "the order of samples and the other random draws";
    if (losses_.empty()) {
      log.info("Not carried over from {}: {}", file_.path.string(), kDraws);
    } else {
      log.warn("not carried over from {}: {}; {}", file_.path.string(), fmt::join(losses_, "; "),
               kDraws);
    }
    return std::move(checkpoint_);
  }

 private:
  // MMCV 1.x swaps the average into the model at the end of an epoch. The file shows that only if
  // the EMAHook came before the hook that saved it: the one for checkpoints, or that for the best.
  bool has_average_first(std::optional<int> priority) const {
    if (file_.progress.framework == Framework::mmengine) return true;
    constexpr int kEvaluationPriority = 70;
    const bool is_best = file_.path.filename().string().starts_with("best_");
    return position_.ends_epoch && priority &&
           (is_best ? *priority <= kEvaluationPriority : *priority < Hook::kNormal);
  }

  // The schedule is replayed from the config, so the file's rate should be that of the last step or
  // the next. Only what a plateau has done to it cannot be replayed.
  void take_rate(double rate) {
    const std::int64_t step = position_.step;
    if (step < 1 || step >= timeline_.max_steps) return;
    const double last = training_.step.rates(step, 1).at("lr");
    const double next = training_.step.rates(step + 1, 1).at("lr");
    constexpr double kSlack = 1 + 1e-6;
    if (follows_plateaus(config_) && rate >= 0 && next > 0) {
      checkpoint_.parts.at("schedule").values["lowered"] = {{"step", step},
                                                            {"factor", rate / next}};
      losses_.emplace_back("the scores that ReduceOnPlateau had seen");
    } else if (rate * kSlack < std::min(last, next) || rate > std::max(last, next) * kSlack) {
      losses_.push_back(fmt::format(
          "the learning rate, which was {:.4g} and by this config is {:.4g}", rate, next));
    }
  }

  const PythonCheckpoint& file_;
  Training& training_;
  Options config_;
  Timeline timeline_;
  TensorFitter fitter_;
  ImportedPosition position_;
  Checkpoint checkpoint_;
  std::vector<std::string> losses_;
};

}  // namespace

Checkpoint import_checkpoint(const PythonCheckpoint& file, Training& training,
                             const Options& config, bool allow_changes, Log& log) {
  Importer importer(file, training, config, log);
  importer.take_weights();
  importer.take_optimizer(allow_changes);
  importer.take_loss_scale();
  return std::move(importer).finish(log);
}

}  // namespace keel
