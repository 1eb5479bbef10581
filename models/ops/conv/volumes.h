// Operations on clips, which are [N, C, T, H, W], and on the tuned path have their channels last.
#pragma once

#include <array>
#include <cstdint>

#include <ATen/core/Tensor.h>

#include "runtime/device/compute.h"

namespace keel {

/// A size or a stride along time, height and width.
using Triple = std::array<std::int64_t, 3>;

/// A 3D convolution, padded by half the kernel. If the weight has one input channel and the input
/// has more, the convolution is depthwise.
at::Tensor conv3d(const at::Tensor& input, const at::Tensor& weight, const Triple& stride,
                  const Compute& compute);

/// The transpose of `conv3d` on an input of `size`. The weight is [in, out, ...].
at::Tensor conv3d_transposed(const at::Tensor& input, const at::Tensor& weight,
                             const Triple& stride, const Triple& size, const Compute& compute);

/// Keeps every so many frames, rows and columns.
at::Tensor subsample(const at::Tensor& clips, const Triple& stride);

inline Triple volume_size(const at::Tensor& clips) {
  return {clips.size(2), clips.size(3), clips.size(4)};
}

/// Turn clips into [N * T, C, H, W] frames, and back. With channels last, neither function copies.
inline at::Tensor as_frames(const at::Tensor& clips) { return clips.transpose(1, 2).flatten(0, 1); }
inline at::Tensor as_clips(const at::Tensor& frames, std::int64_t count) {
  return frames.unflatten(0, {count, -1}).transpose(1, 2);
}

}  // namespace keel
