#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/checkpoint/store.h"
#include "runtime/core/table.h"
#include "runtime/core/timeline.h"
#include "runtime/dist/progress.h"
#include "runtime/session/metrics_file.h"
#include "runtime/session/work_folder.h"
#include "runtime/model/model.h"
#include "runtime/optim/parameters.h"

namespace keel {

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
  /// The steps done so far, committed or skipped.
  std::int64_t step = 0;
  /// The epoch, from 1, of the last of them.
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
};

struct StepReport {
  /// False if the step was undone or passed over, so that the model is as before it.
  bool committed = false;
  /// The means over all micro-batches of the model's entries, then `grad_norm`.
  Scalars values{};
  /// `lr` and whatever else is scheduled.
  Scalars rates{};
  std::int64_t samples = 0;
  /// Wall time, of which `data_seconds` was spent waiting for the loader.
  double seconds = 0;
  double data_seconds = 0;
  /// The most that tensors have taken on an accelerator so far, in bytes.
  std::optional<std::uintmax_t> memory{};
};

struct EvaluationBatch {
  const Batch& batch;
  /// From 1, of this rank's `count`.
  std::int64_t number;
  std::int64_t count;
  const Dataset& dataset;
};

/// Code that runs at MMEngine's mount points, on every rank, lowest priority number first.
class Hook {
 public:
  static constexpr std::string_view kKind = "hook";
  struct Context {
    Timeline timeline;
    /// What validation reports, which may be nothing. Absent in a run that only tests.
    std::optional<std::vector<std::string>> metrics;
    Options log_processor;
  };
  static constexpr int kNormal = 50;

  virtual ~Hook() = default;
  virtual int default_priority() const { return kNormal; }

  /// Whether it never changes what a forward or backward pass computes. If that holds for all
  /// hooks, an accelerator is given the next step's passes before the hooks of this step's end are
  /// called.
  virtual bool allows_working_ahead() const { return false; }

  /// Unique within a run: the part of a checkpoint that it keeps its state in.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  virtual void before_run(Run& /*run*/) {}
  virtual void after_run(Run& /*run*/) {}
  /// In place of `after_run`, if training fails. The other ranks may be gone.
  virtual void after_failure(Run& /*run*/, const Error& /*error*/) {}
  virtual void before_save_checkpoint(Run& /*run*/, Checkpoint& /*checkpoint*/) {}
  /// On resuming and on rolling back, once the model has the checkpoint's weights.
  virtual void after_load_checkpoint(Run& /*run*/, const Checkpoint& /*checkpoint*/) {}

  virtual void before_train(Run& /*run*/) {}
  virtual void after_train(Run& /*run*/) {}
  /// Also called when a run resumes within an epoch. An iteration-based loop is one epoch.
  virtual void before_train_epoch(Run& /*run*/) {}
  virtual void after_train_epoch(Run& /*run*/) {}
  virtual void before_train_iter(Run& /*run*/, std::span<const Batch> /*batches*/) {}
  /// The gradients are summed over the ranks and unscaled, and not yet checked or clipped.
  virtual void before_optimizer_step(Run& /*run*/, const Parameters& /*parameters*/) {}
  virtual void after_train_iter(Run& /*run*/, const StepReport& /*report*/) {}

  /// `after_val` follows `before_val` even if validation fails or is interrupted.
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
