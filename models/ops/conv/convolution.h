#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <ATen/core/Tensor.h>

#include "models/ops/activation.h"
#include "runtime/device/compute.h"

namespace keel {

/// A length along a map's height and along its width. One number stands for both.
struct Sides {
  Sides(std::int64_t both) : Sides(both, both) {}  // NOLINT(google-explicit-constructor)
  Sides(std::int64_t along_height, std::int64_t along_width)
      : height(along_height), width(along_width) {}

  std::vector<std::int64_t> list() const { return {height, width}; }
  bool operator==(const Sides&) const = default;

  std::int64_t height;
  std::int64_t width;
};

struct ConvGeometry {
  Sides stride = 1;
  Sides padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
};

/// What follows a convolution. The bias and a ReLU are applied by the convolution's own kernel.
struct ConvEpilogue {
  at::Tensor bias{};
  Activation activation = Activation::none;
};

/// oneDNN writes out of bounds in the weight gradient of a strided 1x1 convolution that has fewer
/// input channels than a vector has lanes (uxlfoundation/oneDNN#6035). This returns the pixels that
/// such a convolution reads, for it to run at stride 1, and nothing for any other convolution.
std::optional<at::Tensor> subsample_if_narrow(const at::Tensor& input, const at::Tensor& weight,
                                              const ConvGeometry& geometry);

/// A 2D convolution through ATen, for any device and type.
at::Tensor conv2d_plain(const at::Tensor& input, const at::Tensor& weight,
                        const ConvGeometry& geometry, const ConvEpilogue& epilogue = {});

/// Whether this build has `conv2d_direct`, and this processor can run it at `compute`'s precision.
bool has_direct_conv2d(const Compute& compute);

/// A 2D convolution through oneDNN's primitives, which are kept between calls. It computes in
/// `dtype` straight from float32 weights, and gives their gradient in float32.
at::Tensor conv2d_direct(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, c10::ScalarType dtype,
                         const ConvEpilogue& epilogue = {});

/// `conv2d_direct` for weights that stay as they are, without gradients. It packs them once for
/// each layout that a plan asks for.
class FixedConvolution {
 public:
  /// Each output channel's weights are multiplied by its `scale`. That and the bias may be
  /// undefined.
  FixedConvolution(at::Tensor weight, at::Tensor scale, at::Tensor bias)
      : weight_(std::move(weight)), scale_(std::move(scale)), bias_(std::move(bias)) {}

  /// activation(convolution + residual). The residual has the output's shape, or is undefined.
  at::Tensor forward(const at::Tensor& input, const ConvGeometry& geometry, c10::ScalarType dtype,
                     const at::Tensor& residual, Activation activation);

 private:
  at::Tensor weight_;
  at::Tensor scale_;
  at::Tensor bias_;
  std::map<std::vector<std::int64_t>, at::Tensor> packed_;
};

/// Like `conv2d_direct`, for clips: a 3D convolution padded by half the kernel, and its transpose
/// onto a clip of `size`.
at::Tensor conv3d_direct(const at::Tensor& input, const at::Tensor& weight, at::IntArrayRef stride,
                         c10::ScalarType dtype);
at::Tensor conv3d_transposed_direct(const at::Tensor& input, const at::Tensor& weight,
                                    at::IntArrayRef stride, at::IntArrayRef size,
                                    c10::ScalarType dtype);

/// A 2D convolution, in the form that suits `compute`.
inline at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight,
                         const ConvGeometry& geometry, const Compute& compute,
                         const ConvEpilogue& epilogue = {}) {
  return compute.tuned && has_direct_conv2d(compute)
             ? conv2d_direct(input, weight, geometry, compute.dtype, epilogue)
             : conv2d_plain(input, weight, geometry, epilogue);
}

}  // namespace keel
