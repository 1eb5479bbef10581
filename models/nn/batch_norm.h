#pragma once

#include <cstdint>

#include "runtime/config/options.h"
#include "runtime/model/layer.h"

namespace keel {

/// A `norm_cfg`.
struct NormConfig {
  double eps = 1e-5;
  double momentum = 0.1;
  bool requires_grad = true;
  bool synchronized = false;

  static NormConfig read(const Options& options);
};

/// What follows a BatchNorm, so that one kernel can do it all.
struct Epilogue {
  at::Tensor residual{};
  bool relu = false;
};

class BatchNorm final : public Norm {
 public:
  BatchNorm(std::int64_t channels, const NormConfig& config);

  void reset(RandomKey key) override;
  std::optional<RunningStatistics> running_statistics() const override { return running_; }
  bool is_synchronized() const override { return synchronized_; }

  /// Of images or of clips. A training batch with one value per channel has no variance, so it uses
  /// the running averages.
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context,
                     const Epilogue& epilogue = {}) const;
  /// Of [N, C], where N may be 0.
  at::Tensor forward_rows(const at::Tensor& rows, const ForwardContext& context, bool relu) const;

  /// Of [N, T, C], where only the steps that are true in [N, T] `is_real` count. The result is in
  /// the weights' precision. In training the other steps pass unchanged, as in SLRT.
  at::Tensor forward_masked(const at::Tensor& input, const at::Tensor& is_real,
                            const ForwardContext& context) const;

 private:
  bool shares_statistics(const ForwardContext& context) const {
    return synchronized_ && is_training() && context.group && context.group->size() > 1;
  }

  double eps_;
  bool synchronized_;
  at::Tensor weight_;
  at::Tensor bias_;
  RunningStatistics running_;
};

}  // namespace keel
