#pragma once

#include <cstdint>
#include <optional>

#include <ATen/core/Tensor.h>

#include "runtime/device/compute.h"

namespace keel {

struct ConvGeometry {
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
};

/// What follows a convolution, so that one kernel can do it all.
struct ConvEpilogue {
  at::Tensor bias{};
  bool relu = false;
};

/// oneDNN writes out of bounds in the weight gradient of a strided 1x1 convolution that has fewer
/// input channels than a vector has lanes (uxlfoundation/oneDNN#6035). This returns the pixels that
/// such a convolution reads, for it to run at stride 1, and nothing for any other convolution.
std::optional<at::Tensor> subsample_if_narrow(const at::Tensor& input, const at::Tensor& weight,
                                              const ConvGeometry& geometry);

/// A 2D convolution through ATen, for any device and type.
at::Tensor conv2d_plain(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry, const ConvEpilogue& epilogue = {});

/// Whether this build has a direct form, and this processor can run it at that precision.
bool has_direct_conv2d(const Compute& compute);

/// The same through oneDNN's primitives, which are kept between calls. It computes in `dtype`
/// straight from float32 weights, and gives their gradient in float32.
at::Tensor conv2d_direct(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, c10::ScalarType dtype,
                         const ConvEpilogue& epilogue = {});

/// The same for clips, padded by half the kernel, and its transpose onto a clip of `size`.
at::Tensor conv3d_direct(const at::Tensor& input, const at::Tensor& weight, at::IntArrayRef stride,
                         c10::ScalarType dtype);
at::Tensor conv3d_transposed_direct(const at::Tensor& input, const at::Tensor& weight,
                                    at::IntArrayRef stride, at::IntArrayRef size,
                                    c10::ScalarType dtype);

/// The form that suits `compute`.
inline at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, const Compute& compute,
                         const ConvEpilogue& epilogue = {}) {
  return compute.tuned && has_direct_conv2d(compute)
             ? conv2d_direct(input, weight, geometry, compute.dtype, epilogue)
             : conv2d_plain(input, weight, geometry, epilogue);
}

}  // namespace keel
