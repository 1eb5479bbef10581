#pragma once

#include <string_view>

#include <ATen/core/Tensor.h>

#include "runtime/config/registry.h"

namespace keel::detection {

/// Describes a box by four numbers relative to a prior. Shapes are [..., 4], and broadcast.
class BoxCoder {
 public:
  static constexpr std::string_view kKind = "box coder";
  using Context = NoContext;

  explicit BoxCoder(const Options& options);
  explicit BoxCoder(bool clips) : clips_(clips) {}
  virtual ~BoxCoder() = default;

  virtual at::Tensor encode(const at::Tensor& priors, const at::Tensor& boxes) const = 0;
  virtual at::Tensor decode(const at::Tensor& priors, const at::Tensor& deltas) const = 0;

  /// Decodes [N, M, 4], and with `clip_border` clips the boxes to images of `sizes` [N, 2].
  at::Tensor decode_within(const at::Tensor& priors, const at::Tensor& deltas,
                           const at::Tensor& sizes) const;

 private:
  bool clips_;
};

void register_box_coders(Registry& registry);

}  // namespace keel::detection
