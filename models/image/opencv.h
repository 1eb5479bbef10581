// All that Keel uses OpenCV for. A build without it has no_opencv.cpp.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "models/image/image.h"
#include "models/image/outlines.h"

namespace keel {

bool has_opencv();

/// A BMP, GIF, TIFF, WebP or PNM file as BGR, or its first frame. Throws InputError if it is
/// damaged, or if the build has no OpenCV.
at::Tensor decode_with_opencv(std::string_view bytes, bool orient);
/// Like `decode_with_opencv`, but keeps the values as they are stored: uint8 or uint16.
at::Tensor decode_unscaled_with_opencv(std::string_view bytes);

/// The two rows of a matrix that takes (x, y, 1) to a new x and y.
using Affine = std::array<double, 6>;
/// Moves a contiguous image of bytes or floats onto one of `size` that starts as `colour`: one
/// level, or one for each channel. Only a build with OpenCV can call it.
at::Tensor warp_image(const at::Tensor& image, const Affine& motion, Size size,
                      Resampling::Filter filter, const std::vector<double>& colour);

/// The outer outlines of a mask's pieces, the largest first, within a pixel. Throws InputError in a
/// build without OpenCV.
Outlines trace_pieces(const RunMask& mask);

/// A line of ASCII as [height, width, 1] bytes, which say how much ink each pixel has. Without
/// OpenCV it has no width.
at::Tensor render_text(const std::string& text);

}  // namespace keel
