#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "runtime/config/options.h"

namespace keel {

/// Tells whether a positive series has jumped. It compares logarithms by their median and median
/// absolute deviation, so earlier spikes and the long tail of a small loss do not mislead it.
class SpikeDetector {
 public:
  explicit SpikeDetector(const Options& options);

  /// How many recent values it looks at.
  std::int64_t window() const { return window_; }
  /// The median of `recent`, if `value` is a spike against them.
  std::optional<double> baseline_if_spike(std::span<const double> recent, double value) const;

 private:
  std::int64_t window_;
  std::int64_t min_steps_;
  double threshold_;
  double min_ratio_;
};

}  // namespace keel
