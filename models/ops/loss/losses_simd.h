// The losses that take an exponential of every logit, for float32 on the CPU. Each function works
// on one thread, on the rows from `begin` to `end`, and computes what the kernel of its task does.
#pragma once

#include <cstdint>

#include "models/ops/loss/focal_loss_kernel.h"
#include "models/ops/loss/pixel_entropy_kernel.h"

namespace keel::losses_simd {

/// Its `sums` have a value for each row.
void focal_loss(const kernels::FocalLoss& task, std::int64_t begin, std::int64_t end);

/// It adds to `sums`, so they are zeroed beforehand too.
void pixel_entropy(const kernels::PixelEntropy& task, std::int64_t begin, std::int64_t end);

}  // namespace keel::losses_simd
