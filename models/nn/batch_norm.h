// Ioffe and Szegedy, 2015, "Batch Normalization: Accelerating Deep Network Training by Reducing
// Internal Covariate Shift". It matches PyTorch's BatchNorm layers and SyncBatchNorm.
#pragma once

#include <cstdint>

#include "models/nn/feature_norm.h"

namespace keel {

/// BatchNorm and SyncBN.
class BatchNorm final : public FeatureNorm {
 public:
  BatchNorm(std::int64_t channels, const NormConfig& config);

  void reset(RandomKey key) override;
  std::optional<RunningStatistics> running_statistics() const override { return running_; }
  bool is_synchronized() const override { return synchronized_; }

  /// The input is images or clips. A training batch with one value per channel has no variance, so
  /// it uses the running averages.
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context,
                     const Epilogue& epilogue) const override;
  /// Normalises [N, C] rows, where N may be 0.
  at::Tensor forward_rows(const at::Tensor& rows, const ForwardContext& context, bool relu) const;

  /// Normalises [N, T, C] sequences, where only the steps that are true in [N, T] `is_real` count.
  /// The result is in the weights' precision. In training the other steps pass unchanged, as in
  /// SLRT.
  at::Tensor forward_masked(const at::Tensor& input, const at::Tensor& is_real,
                            const ForwardContext& context) const;

 private:
  bool shares_statistics(const ForwardContext& context) const {
    return synchronized_ && is_training() && context.group && context.group->size() > 1;
  }

  bool synchronized_;
  RunningStatistics running_;
};

}  // namespace keel
