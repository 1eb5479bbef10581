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

  /// A training batch with one value per channel has no variance, so it uses the running averages.
  at::Tensor forward(const at::Tensor& input, const ForwardContext& context,
                     const Epilogue& epilogue = {}) const;

 private:
  double eps_;
  bool synchronized_;
  at::Tensor weight_;
  at::Tensor bias_;
  RunningStatistics running_;
};

}  // namespace keel
