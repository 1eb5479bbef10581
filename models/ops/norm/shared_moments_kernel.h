// SyncBN's per-channel arithmetic, before and after its all-reduces. Matrices have a column for
// each channel and the type `dtype`, except `sums`, which is float64.
#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

struct Channels {
  c10::Device device;
  c10::ScalarType dtype;
  std::int64_t count;
};

/// Fills `sums` with the count of values, their sum and their sum of squares. In float64, the sum
/// of squares is precise enough to recover the variance.
void moments_to_sums(const Channels& channels, const void* mean, const void* variance,
                     double values, void* sums);

/// Fills `moments` with the mean, the variance, the unbiased variance and the count of values.
void sums_to_moments(const Channels& channels, const double* sums, void* moments);

/// From the gradients of the weight and the bias, summed over the ranks, fills `line` with the
/// slope and the offset of what the statistics add to the input's gradient.
void gradient_line(const Channels& channels, const void* gradients, const void* weight,
                   const void* moments, double eps, void* line);

}  // namespace keel::kernels
