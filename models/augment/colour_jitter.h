#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "models/augment/transforms.h"
#include "runtime/data/transform.h"

namespace keel {

/// The ranges of `brightness`, `contrast`, `saturation` and `hue`. Each key holds a range, or the
/// largest deviation from no change. `defaults` has the deviations for absent keys.
std::array<Range, 4> read_jitter_ranges(const Options& options,
                                        const std::array<double, 4>& defaults);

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

  std::vector<Change> changes_;
};

}  // namespace keel
