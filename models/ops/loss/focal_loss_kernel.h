#pragma once

#include <cstdint>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace keel::kernels {

/// The kernel adds up the losses of this many logits, and leaves the rest of the sum to its caller.
inline constexpr std::int64_t kLogitsPerSum = 8;

struct FocalLoss {
  c10::ScalarType dtype;
  std::int64_t rows;
  std::int64_t classes;
  double alpha;
  double gamma;
  const void* logits;
  const std::int64_t* labels;
  /// These three are in the type that `dtype` computes in.
  const void* row_weights;
  void* sums;
  void* gradients;
};

void focal_loss(c10::Device device, const FocalLoss& task);

}  // namespace keel::kernels
