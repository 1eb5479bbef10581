#pragma once

#include <string_view>
#include <vector>

#include "models/vision/transforms.h"
#include "runtime/data/transform.h"

namespace keel {

/// Random changes of brightness, contrast, saturation and hue, in a random order.
class ColorJitter final : public Transform {
 public:
  explicit ColorJitter(const Options& options);

  void apply(Sample& sample, Random& random) const override;

 private:
  using Adjust = at::Tensor (*)(const at::Tensor&, double);
  struct Change {
    Adjust adjust;
    Range range;
  };

  /// The key holds a range, or how far to stray from `neutral`.
  void add(const Options& options, std::string_view key, Adjust adjust, double neutral,
           const Bounds& bounds);

  std::vector<Change> changes_;
};

}  // namespace keel
