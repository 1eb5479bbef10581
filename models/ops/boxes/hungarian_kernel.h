#pragma once

#include <cstdint>

#include <c10/core/Device.h>

namespace keel::kernels {

/// The arguments of `match_one_to_one`, and the memory that it works in.
struct OneToOne {
  static constexpr std::int64_t kRealsEach = 3;
  static constexpr std::int64_t kWholesEach = 5;

  std::int64_t problems;
  std::int64_t objects;
  std::int64_t candidates;
  const double* costs;
  const bool* is_real;
  /// [problems, kRealsEach or kWholesEach, the greater of `objects` and `candidates`].
  double* reals;
  std::int64_t* wholes;
  /// Filled with the value for no object beforehand.
  std::int64_t* matches;
};

void match_one_to_one(c10::Device device, const OneToOne& task);

}  // namespace keel::kernels
