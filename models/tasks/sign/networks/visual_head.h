#pragma once

#include <memory>

#include "models/nn/batch_norm.h"
#include "models/nn/feature_norm.h"
#include "models/nn/linear.h"

namespace keel::sign {

/// Scores each gloss at each step, after a residual block of convolutions over time.
class VisualHead final : public Layer {
 public:
  /// `options` is the model's `visual_head`.
  VisualHead(const Options& options, std::int64_t in_channels, std::int64_t glosses,
             bool synchronized);

  /// [N, T, C] to [N, T, glosses] logits in full precision. `lengths` counts the steps that are not
  /// padding.
  at::Tensor forward(const at::Tensor& features, const at::Tensor& lengths,
                     const ForwardContext& context) const;

 private:
  class TimeConv;

  at::Tensor drop(const at::Tensor& values, const Layer& after,
                  const ForwardContext& context) const;

  bool with_positions_;
  double dropout_;
  std::shared_ptr<Linear> projection_;
  std::shared_ptr<BatchNorm> norm_;
  std::shared_ptr<LayerNorm> inner_norm_;
  std::shared_ptr<TimeConv> widening_;
  std::shared_ptr<TimeConv> narrowing_;
  std::shared_ptr<LayerNorm> outer_norm_;
  std::shared_ptr<Linear> classifier_;
};

}  // namespace keel::sign
