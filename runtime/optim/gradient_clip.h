#pragma once

#include <optional>

#include "runtime/config/options.h"
#include "runtime/optim/parameters.h"

namespace keel {

/// An `optim_wrapper`'s `clip_grad`: by norm, by value, or not at all.
class GradientClip {
 public:
  explicit GradientClip(const Options& wrapper);

  /// The gradient norm to log and to pass to `apply`: of the type that is clipped by, or else the
  /// 2-norm.
  at::Tensor norm(const Parameters& parameters) const {
    return parameters.gradient_norm(norm_type_);
  }
  /// A step that is `blocked` is left as it is, since it may yet be committed.
  void apply(const Parameters& parameters, const at::Tensor& norm, const at::Tensor& blocked) const;

 private:
  std::optional<double> max_norm_;
  std::optional<double> max_value_;
  double norm_type_ = 2;
};

}  // namespace keel
