#pragma once

#include <string_view>

#include <ATen/core/Tensor.h>

#include "runtime/config/registry.h"

namespace keel::detection {

/// DeltaXYWHBBoxCoder: a box as the shift of a prior's centre and the logarithms of its growth.
/// Shapes are [..., 4], and broadcast.
class BoxCoder {
 public:
  static constexpr std::string_view kKind = "box coder";
  using Context = NoContext;

  explicit BoxCoder(const Options& options);

  /// In float32.
  at::Tensor encode(const at::Tensor& priors, const at::Tensor& boxes) const;
  at::Tensor decode(const at::Tensor& priors, const at::Tensor& deltas) const;
  /// The same for [N, M, 4], kept within images of `sizes` [N, 2] if the config asks for that.
  at::Tensor decode_within(const at::Tensor& priors, const at::Tensor& deltas,
                           const at::Tensor& sizes) const;

 private:
  /// The means and the deviations, [2, 4], unless they are 0 and 1.
  at::Tensor normal_;
  bool clips_;
};

}  // namespace keel::detection
