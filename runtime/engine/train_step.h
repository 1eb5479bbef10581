#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/batch_plan.h"
#include "runtime/device/transfer.h"
#include "runtime/engine/recorded_pass.h"
#include "runtime/engine/step_agreement.h"
#include "runtime/guards/guards.h"
#include "runtime/model/model.h"
#include "runtime/model/statistics_ledger.h"
#include "runtime/optim/gradient_clip.h"
#include "runtime/optim/gradient_reducer.h"
#include "runtime/optim/loss_scaler.h"
#include "runtime/optim/optimizer.h"
#include "runtime/optim/schedule.h"
#include "runtime/session/host.h"
#include "runtime/session/settings.h"

namespace keel {

struct StepOutcome {
  /// False if an all-reduce was abandoned. The other fields then mean nothing.
  bool is_whole;
  bool committed;
  bool statistics_finite;
  /// The means over all micro-batches of the model's entries, then `grad_norm`.
  Scalars values;
};

/// The `optim_wrapper` and `param_scheduler` sections: one optimizer step as a transaction.
///
/// Computing the gradients changes neither the model nor the optimiser, and the device itself
/// decides whether to commit them. So only `outcome` waits for the device, and the next step's
/// gradients may be queued before it is called.
class TrainStep {
 public:
  /// `lr_scale` multiplies the configured learning rate, as `auto_scale_lr` asks.
  TrainStep(const Options& config, const Settings& settings, const Host& host, Model& model,
            const Scheduler::Context& schedule, double lr_scale);

  /// From that step on, the model may compute other things and return other losses.
  void expect_switch_at(std::int64_t step) { switches_.insert(step); }

  /// Runs this rank's share of the step's micro-batches forward and backward, and leaves every
  /// rank with the mean gradient. If any rank runs out of memory, all try again with activation
  /// checkpointing. If that cannot help, it throws ResourceError.
  ///
  /// Each micro-batch counts by its samples, so those of a short one do not outweigh the others.
  void compute_gradients(std::int64_t step, std::span<const Batch> batches, const BatchPlan& plan);
  /// What the ranks told each other while they computed the gradients.
  const std::optional<StepAgreement>& agreement() const { return agreement_; }
  /// Whether the gradients of `step` are computed, and under the present loss scale.
  bool has_gradients_of(std::int64_t step) const;

  /// Clips and applies the gradients and updates the running statistics, if all are whole and
  /// finite and the step is within `limits`. Otherwise it changes nothing.
  void commit_within(const Limits& limits, std::int64_t step, double lr_factor);
  /// The result of the last `commit_within`.
  StepOutcome outcome();

  /// Whether the step failed only because the fp16 loss scale was too high. If so, lowers it.
  bool absorb_overflow(const Scalars& values);

  /// The learning rate and other scheduled values of `step`, under the names that upstream logs.
  Scalars rates(std::int64_t step, double lr_factor);
  ForwardContext context_for(std::int64_t step, const Batch& batch);
  /// Whether forward and backward hold collectives, so that all ranks must run as many passes.
  bool is_in_lockstep() const { return lockstep_; }
  const Parameters& parameters() const { return parameters_; }
  double loss_scale() const { return scaler_.scale(); }

  void record_validation(std::int64_t step, const Scalars& metrics) {
    schedule_.record(step, metrics);
  }
  void save(Checkpoint& checkpoint) const;
  void restore(const Checkpoint& checkpoint);

 private:
  /// Forgets what was learnt of the model's passes, if a switch lies between them and `step`.
  void enter_stage_of(std::int64_t step);
  std::vector<Rates> base_rates(double lr_scale) const;
  /// Adds the gradient of `loss_factor` times the loss, and returns the model's entries. `batch` is
  /// one of this rank's `batches`.
  Fields run_pass(std::int64_t step, std::span<const Batch> batches, const Batch& batch,
                  double loss_factor);
  /// Lets the gradients' all-reduce start during the step's last backward pass, where that is safe.
  void prepare_overlap(std::span<const Batch> batches, const at::Tensor& loss);
  using Entries = std::map<std::int64_t, Fields>;
  /// Returns the message of a rank that ran out of memory, or an empty text.
  std::string run_passes(std::int64_t step, std::span<const Batch> batches, std::int64_t samples,
                         Entries& entries);
  /// A row for each micro-batch and a column for each entry, with zeros for other ranks' rows. One
  /// more row is for the roll call.
  at::Tensor tabulate(const Entries& entries, std::int64_t micro_batches);

  Host host_;
  Model& model_;
  Compute compute_;
  MemorySettings memory_;
  /// Whether the latest passes had activation checkpointing.
  bool recomputes_ = false;
  bool lockstep_;
  BatchUploader uploader_;
  Parameters parameters_;
  GradientAccumulator accumulator_;
  GradientReducer reducer_;
  StatisticsLedger statistics_;
  std::vector<ParameterGroup> groups_;
  std::unique_ptr<Optimizer> optimizer_;
  GradientClip clip_;
  LossScaler scaler_;
  Schedule schedule_;
  /// The factor on the loss. It is on the device, so that a graph can be replayed with another
  /// value.
  at::Tensor loss_factor_;
  std::optional<RecordedPass> recorded_;

  std::optional<StepAgreement> agreement_;
  /// One bool on the device: whether every rank took part in the last all-reduce, and so in all
  /// before it.
  at::Tensor is_whole_;

  std::set<std::int64_t> switches_;
  /// How many of the switches the latest passes came after.
  std::int64_t stage_ = 0;
  std::vector<std::string> entry_names_;
  at::Tensor entry_means_;
  /// The step and the loss scale of the gradients.
  std::pair<std::int64_t, double> computed_{};
  std::optional<Download> outcome_;
  /// The names of that step's entries. The next step's passes may have changed `entry_names_`
  /// since.
  std::vector<std::string> outcome_names_;
};

}  // namespace keel
