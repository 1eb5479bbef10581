#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/engine/host.h"
#include "runtime/model/model.h"
#include "runtime/model/statistics_ledger.h"
#include "runtime/optim/gradient_clip.h"
#include "runtime/optim/loss_scaler.h"
#include "runtime/optim/optimizer.h"
#include "runtime/optim/schedule.h"

namespace keel {

/// The `optim_wrapper` and `param_scheduler` sections: one step as a transaction. Nothing before
/// `commit` changes the model or the optimiser, so a step is undone by not committing it.
class TrainStep {
 public:
  /// `lr_scale` multiplies the configured learning rate, as `auto_scale_lr` asks.
  TrainStep(const Options& config, const Host& host, Model& model, const Compute& compute,
            const Scheduler::Context& schedule, double lr_scale);

  /// Runs this rank's share of the step's `micro_batches` forward and backward, and leaves every
  /// rank with the mean gradient. Returns the means of the model's entries.
  Scalars compute_gradients(std::int64_t step, std::span<const Batch> batches,
                            std::int64_t micro_batches);
  double gradient_norm() const { return clip_.norm(parameters_); }
  bool statistics_are_finite() const { return statistics_.is_finite(); }

  /// Clips and applies the gradients, and updates the running statistics.
  void commit(std::int64_t step, double gradient_norm, double lr_factor);
  /// Whether the step failed only because the fp16 loss scale was too high. If so, lowers it.
  bool absorb_overflow(const Scalars& values);

  /// The rates of `step` under the names that upstream logs.
  Scalars rates(std::int64_t step, double lr_factor);
  ForwardContext context_for(std::int64_t step, const Batch& batch);
  const Parameters& parameters() const { return parameters_; }
  double loss_scale() const { return scaler_.scale(); }
  void record_validation(std::int64_t step, const Scalars& metrics) {
    schedule_.record(step, metrics);
  }

  void save(Checkpoint& checkpoint) const;
  void restore(const Checkpoint& checkpoint);

 private:
  std::vector<Rates> base_rates(double lr_scale) const;

  Model& model_;
  ProcessGroup& group_;
  Compute compute_;
  Parameters parameters_;
  StatisticsLedger statistics_;
  std::vector<ParameterGroup> groups_;
  std::unique_ptr<Optimizer> optimizer_;
  GradientClip clip_;
  LossScaler scaler_;
  Schedule schedule_;
};

}  // namespace keel
