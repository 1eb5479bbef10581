#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "models/vision/transforms.h"
#include "runtime/data/transform.h"

namespace keel {

/// Random changes of brightness, contrast, saturation and hue, in a random order.
class ColorJitter final : public Transform {
 public:
  /// `defaults` are how far those four stray if their keys are absent.
  explicit ColorJitter(const Options& options, const std::array<double, 4>& defaults = {});

  void apply(Sample& sample, Random& random) const override;

 private:
  using Adjust = at::Tensor (*)(const at::Tensor&, double);
  struct Change {
    Adjust adjust;
    Range range;
  };

  /// The key holds a range, or how far to stray from `neutral`.
  void add(const Options& options, std::string_view key, Adjust adjust, double neutral,
           double spread, const Bounds& bounds);

  std::vector<Change> changes_;
};

}  // namespace keel
