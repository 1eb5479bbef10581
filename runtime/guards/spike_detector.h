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
  struct Range {
    double median;
    /// A value above it is a spike.
    double limit;
  };

  /// Nothing until there are enough `recent` values.
  std::optional<Range> usual_range(std::span<const double> recent) const;

 private:
  std::int64_t window_;
  std::int64_t min_steps_;
  double threshold_;
  double min_ratio_;
};

}  // namespace keel
