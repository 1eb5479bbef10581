#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runtime/data/sample.h"

namespace keel {

/// The field of a sample that holds its image: [height, width, channels], uint8, and in BGR order
/// if it came from a file, as upstream. PhotoMetricDistortion makes it float32. The text that names
/// its file is kImagePath.
inline constexpr const char* kImage = "img";
inline constexpr const char* kImagePath = "img_path";
/// [2] int64: the height and width of the file's image, which LoadImageFromFile sets. If the
/// dataset has set it from the annotations, an image of another size is refused.
inline constexpr const char* kOriginalSize = "ori_shape";

/// The most pixels that an image may have, decoded or resized: 16,384 squared.
inline constexpr std::int64_t kMaxPixels = 1L << 28U;

struct Size {
  std::int64_t height;
  std::int64_t width;
  bool operator==(const Size&) const = default;
};

/// A place in an image, in pixels from its top left corner.
struct Point {
  double x;
  double y;
  bool operator==(const Point&) const = default;
};

struct Box {
  std::int64_t top;
  std::int64_t left;
  Size size;
};

inline Size size_of(const at::Tensor& image) { return {image.size(0), image.size(1)}; }

/// The sample's image. Throws InputError if no earlier step of the pipeline loaded one.
at::Tensor& image_of(Sample& sample);

/// These two throw InputError for a size past kMaxPixels.
void check_image_size(Size size);
at::Tensor allocate_image(Size size, std::int64_t channels);

/// The part of the image in `box`, as a view and not a copy.
at::Tensor crop(const at::Tensor& image, const Box& box);

/// `flip(1)` of an image or a mask. ATen's is slow on pixels of three bytes.
at::Tensor mirror(const at::Tensor& image);

struct Resampling {
  enum class Filter : std::uint8_t { nearest, bilinear, bicubic };
  Filter filter = Filter::bilinear;
  /// Pillow averages when it shrinks an image, and OpenCV does not.
  bool like_pillow = false;
};
at::Tensor resize(const at::Tensor& image, Size size, const Resampling& resampling);

/// For each of the `count` rows or columns after a resize to the nearest pixels, the one of the
/// original's `length` that it repeats.
std::vector<std::int64_t> nearest_lines(std::int64_t length, std::int64_t count, bool like_pillow);

}  // namespace keel
