// Sampling at learnt places, which deformable convolution and deformable attention are made of.
#pragma once

#include <ATen/core/Tensor.h>

namespace keel {

/// [N, Q, heads, D]: each query's weighted sum of bilinear samples. A map is zero beyond its edges.
///
/// `values` [N, pixels, heads, D] are L maps, one after the other and row by row, and `sizes` has
/// each one's height and width in turn. `places` [N, Q, heads, L, P, 2] are the x and y of P points
/// on each map, where a pixel's centre is a whole number. `weights` are [N, Q, heads, L, P].
///
/// It computes in the type of `places`, which is float32 or float64.
at::Tensor sample_deformably(const at::Tensor& values, at::IntArrayRef sizes,
                             const at::Tensor& places, const at::Tensor& weights);

}  // namespace keel
