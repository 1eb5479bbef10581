#pragma once

#include <memory>

#include "models/nn/batch_norm.h"
#include "models/nn/linear.h"
#include "runtime/config/options.h"

namespace keel::detection3d {

/// The default BatchNorm settings of all of SECOND's layers.
inline constexpr NormConfig kSlowNorm{.eps = 1e-3, .momentum = 0.01};

inline NormConfig read_slow_norm(const Options& component) {
  return component.has("norm_cfg") ? NormConfig::read_batch_norm(component.section("norm_cfg"))
                                   : kSlowNorm;
}

/// A linear layer on each point, a BatchNorm and perhaps a ReLU. It stays in the precision of
/// weights, since bf16 would round a distance of 70 m to half a metre.
class RowLayer final : public Layer {
 public:
  struct Style {
    bool bias;
    bool relu;
    /// Whether its two layers have names, and not numbers.
    bool has_names = false;
  };

  RowLayer(std::int64_t in_channels, std::int64_t out_channels, const NormConfig& norm, Style style)
      : linear_(
            add<Linear>(style.has_names ? "linear" : "0", in_channels, out_channels, style.bias)),
        norm_(add<BatchNorm>(style.has_names ? "norm" : "1", out_channels, norm)),
        relu_(style.relu) {}

  at::Tensor forward(const at::Tensor& rows, const ForwardContext& context) const {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    return norm_->forward_rows(linear_->forward(rows, context), context, relu_);
  }

 private:
  std::shared_ptr<Linear> linear_;
  std::shared_ptr<BatchNorm> norm_;
  bool relu_;
};

}  // namespace keel::detection3d
