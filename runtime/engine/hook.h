#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/core/table.h"
#include "runtime/core/timeline.h"
#include "runtime/data/transform.h"
#include "runtime/model/model.h"
#include "runtime/optim/parameters.h"

namespace keel {

class MetricsFile;
class WorkFolder;
struct Progress;

/// A run as its hooks see it. Its `metrics`, `folder`, `progress`, `links` and `checkpoints_kept`
/// are not public API.
struct Run {
  Log& log;
  MetricsFile& metrics;
  Model& model;
  const DataInfo& data;
  ProcessGroup& group;
  const WorkFolder& folder;
  const Progress& progress;
  Timeline timeline{};
  /// The optimizer steps done so far, committed or skipped.
  std::int64_t step = 0;
  /// The epoch of the last step, from 1.
  std::int64_t epoch = 0;
  /// What the metrics of the last evaluation showed.
  std::vector<Table> tables{};

  /// Hooks set these. The runner acts once every hook has seen the step or the validation.
  /// All ranks must agree on `stop`; only the leader's requests for checkpoints count.
  bool stop = false;
  std::string checkpoint_reason{};
  Links links{};
  std::int64_t checkpoints_kept = 0;

  /// In a run that only tests: where its weights are from.
  std::string tested_weights{};
  /// In a run that trains: its resolved config, as YAML.
  std::string config{};
};

struct StepReport {
  /// False if the step was undone or passed over, so that the model is as before it.
  bool committed = false;
  /// The means over all micro-batches of the model's entries, then `grad_norm`.
  Scalars values{};
  /// The learning rate, `lr`, and whatever else is scheduled.
  Scalars rates{};
  std::int64_t samples = 0;
  /// Wall time, of which `data_seconds` was spent waiting for the loader.
  double seconds = 0;
  double data_seconds = 0;
  /// The peak memory of tensors on an accelerator so far, in bytes.
  std::optional<std::uintmax_t> memory{};
};

struct EvaluationBatch {
  const Batch& batch;
  /// The batch's number, from 1, among this rank's `count` batches.
  std::int64_t number;
  std::int64_t count;
  const Dataset& dataset;
};

/// A change in training that holds from a given step on. It is declared before the run, so neither
/// the data loader, which works ahead, nor a checkpoint needs any state for it. At that step the
/// model may also start to return other losses, which it decides by `ForwardContext::step`.
struct Switch {
  std::int64_t first_step;
  /// If set, it replaces the training dataset's pipeline.
  std::shared_ptr<const Pipeline> pipeline{};
  /// If set, it is called once the model is built, for a model that must know of the switch.
  std::function<void(Model&)> tell_model{};
};

/// Code that runs at MMEngine's mount points, on every rank, lowest priority number first.
class Hook {
 public:
  static constexpr std::string_view kKind = "hook";
  struct Context {
    Timeline timeline;
    /// The names of the validation metrics, which may be none. Absent in a run that only tests.
    std::optional<std::vector<std::string>> metrics;
    Options log_processor;
    /// For a hook that has components of its own.
    const Registry* registry = nullptr;
    /// The section of the training dataset. Absent in a run that only tests.
    std::optional<Options> train_dataset{};
    /// Not public API. The whole config.
    const Node::Map* config = nullptr;
  };
  static constexpr int kNormal = 50;

  virtual ~Hook() = default;
  virtual int default_priority() const { return kNormal; }

  /// Whether this hook never changes what a forward or backward pass computes. If that holds for
  /// all hooks, the next step's passes are queued on an accelerator before the hooks are called for
  /// the end of this step.
  virtual bool allows_working_ahead() const { return false; }

  /// The switches that this hook declares. Called once, before the run starts or resumes.
  virtual std::vector<Switch> switches() const { return {}; }

  /// The name of the checkpoint part that holds this hook's state. It is unique within a run.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  virtual void before_run(Run& /*run*/) {}
  virtual void after_run(Run& /*run*/) {}
  /// Called in place of `after_run` if training fails. The other ranks may be gone.
  virtual void after_failure(Run& /*run*/, const Error& /*error*/) {}
  virtual void before_save_checkpoint(Run& /*run*/, Checkpoint& /*checkpoint*/) {}
  /// Called on resuming and on rolling back, once the model has the checkpoint's weights.
  virtual void after_load_checkpoint(Run& /*run*/, const Checkpoint& /*checkpoint*/) {}

  virtual void before_train(Run& /*run*/) {}
  virtual void after_train(Run& /*run*/) {}
  /// Also called when a run resumes within an epoch. An iteration-based loop is one epoch.
  virtual void before_train_epoch(Run& /*run*/) {}
  virtual void after_train_epoch(Run& /*run*/) {}
  virtual void before_train_iter(Run& /*run*/, std::span<const Batch> /*batches*/) {}
  /// The gradients are all-reduced and unscaled, and not yet checked or clipped.
  virtual void before_optimizer_step(Run& /*run*/, const Parameters& /*parameters*/) {}
  virtual void after_train_iter(Run& /*run*/, const StepReport& /*report*/) {}

  /// If a hook's `before_val` has returned, its `after_val` is called whatever fails in between.
  virtual void before_val(Run& /*run*/) {}
  virtual void after_val(Run& /*run*/) {}
  virtual void before_val_epoch(Run& /*run*/) {}
  virtual void after_val_epoch(Run& /*run*/, const Scalars& /*metrics*/) {}
  virtual void before_val_iter(Run& /*run*/, const EvaluationBatch& /*batch*/) {}
  virtual void after_val_iter(Run& /*run*/, const EvaluationBatch& /*batch*/,
                              const Predictions& /*predictions*/) {}

  virtual void before_test(Run& /*run*/) {}
  virtual void after_test(Run& /*run*/) {}
  virtual void before_test_epoch(Run& /*run*/) {}
  virtual void after_test_epoch(Run& /*run*/, const Scalars& /*metrics*/) {}
  virtual void before_test_iter(Run& /*run*/, const EvaluationBatch& /*batch*/) {}
  virtual void after_test_iter(Run& /*run*/, const EvaluationBatch& /*batch*/,
                               const Predictions& /*predictions*/) {}

 protected:
  /// Its own state in `checkpoint`, or null if the run that saved it had no such hook.
  const State* saved_state(const Checkpoint& checkpoint) const {
    return checkpoint.parts.contains(name_) ? &checkpoint.part(name_) : nullptr;
  }

 private:
  std::string name_;
};

}  // namespace keel
