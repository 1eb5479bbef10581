#pragma once

#include <cstdint>
#include <string_view>

namespace keel {

/// An EMAHook's `ema_type`. It reads its options from the hook's section.
class WeightAverage {
 public:
  static constexpr std::string_view kKind = "weight average";
  struct Context {
    /// How many of MMEngine's iterations make one optimizer step.
    double iterations_per_step;
    /// The steps between two updates.
    std::int64_t interval;
    /// How many of MMEngine's updates one update here stands for.
    double upstream_updates;
  };
  virtual ~WeightAverage() = default;

  /// The share of the live weights in the next average, once `steps` have been averaged.
  virtual double share(std::int64_t steps) const = 0;
};

}  // namespace keel
