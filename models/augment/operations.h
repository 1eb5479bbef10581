// The operations that AutoAugment and RandAugment choose among, as MMPreTrain defines them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/augment/transforms.h"

namespace keel {

/// How strong an operation with a `magnitude_range` is: `level` out of `total`.
struct Magnitude {
  double level = 10;
  double total = 10;
  /// The level's standard deviation. Without one, the level is uniform between 0 and `level`.
  std::optional<double> deviation = 0;

  /// Reads `magnitude_level`, `total_level` and `magnitude_std`.
  static Magnitude read(const Options& options);
  double draw(Range range, Random& random) const;
};

/// What RandAugment decides for all of its operations.
struct OperationDefaults {
  std::optional<Magnitude> magnitude{};
  std::vector<double> colour{128};
  std::optional<Resampling::Filter> filter{};
};

/// The operation that `options` name by their `type`, or null if that is some other transform.
std::unique_ptr<Transform> build_operation(const Options& options,
                                           const OperationDefaults& defaults);

/// Makes each operation a transform of its own.
void register_operations(Registry& registry);

/// Registers AutoAugment, RandAugment and RandomErasing.
void register_policies(Registry& registry);

}  // namespace keel
