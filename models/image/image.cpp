#include "models/image/image.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include "models/image/resize_simd.h"

namespace keel {
namespace {

at::Tensor pick_nearest(const at::Tensor& image, Size size, bool like_pillow) {
  const std::int64_t pixel_bytes = image.size(2) * image.element_size();
  std::vector<std::int64_t> offsets;  // Where each byte of a new row is in an old row.
  for (const std::int64_t column : nearest_lines(image.size(1), size.width, like_pillow)) {
    for (std::int64_t i = 0; i < pixel_bytes; ++i) offsets.push_back(column * pixel_bytes + i);
  }
  at::Tensor result = at::empty({size.height, size.width, image.size(2)}, image.options());
  auto* out = static_cast<std::uint8_t*>(result.data_ptr());
  std::int64_t previous = -1;
  for (const std::int64_t row : nearest_lines(image.size(0), size.height, like_pillow)) {
    const auto* in = static_cast<const std::uint8_t*>(image.const_data_ptr()) +
                     row * image.size(1) * pixel_bytes;
    out = row == previous
              ? std::copy(out - offsets.size(), out, out)
              : std::ranges::transform(offsets, out, [in](auto offset) { return in[offset]; }).out;
    previous = row;
  }
  return result;
}

// The image with each row contiguous, as in a crop of a contiguous image.
at::Tensor with_dense_rows(const at::Tensor& image) {
  return image.stride(2) == 1 && image.stride(1) == image.size(2) ? image : image.contiguous();
}

// The weight of a pixel at that distance, in OpenCV's cubic.
double cubic_weight(double distance) {
  constexpr double kSlope = -0.75;
  return distance <= 1 ? ((kSlope + 2) * distance - (kSlope + 3)) * distance * distance + 1
                       : kSlope * (((distance - 5) * distance + 8) * distance - 4);
}

// Where the middle of new line `i` is among the old lines. OpenCV divides twice, too.
double old_place(std::int64_t i, std::int64_t length, std::int64_t count) {
  return (static_cast<double>(i) + 0.5) *
             (1 / (static_cast<double>(count) / static_cast<double>(length))) -
         0.5;
}

std::vector<resize_simd::CubicTaps> cubic_taps(const at::Tensor& image, int axis,
                                               std::int64_t count) {
  const std::int64_t length = image.size(axis);
  std::vector<resize_simd::CubicTaps> all(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const double place = old_place(i, length, count);
    const std::int64_t first = static_cast<std::int64_t>(std::floor(place)) - 1;
    for (int tap = 0; tap < 4; ++tap) {
      all[i].offsets[tap] = std::clamp(first + tap, 0L, length - 1) * image.stride(axis);
      all[i].weights[tap] =
          static_cast<float>(cubic_weight(std::abs(place - static_cast<double>(first + tap))));
    }
  }
  return all;
}

std::vector<resize_simd::LinearTaps> linear_taps(const at::Tensor& image, int axis,
                                                 std::int64_t count) {
  const std::int64_t length = image.size(axis);
  const auto offset = [&](float line) {
    return std::clamp(static_cast<std::int64_t>(line), 0L, length - 1) * image.stride(axis);
  };
  const auto weight = [](float share) {
    return static_cast<std::int16_t>(std::lrint(share * resize_simd::kLinearOne));
  };
  std::vector<resize_simd::LinearTaps> all(count);
  for (std::int64_t i = 0; i < count; ++i) {
    auto place = static_cast<float>(old_place(i, length, count));
    // OpenCV moves a column that is outside the image to the edge, and blends a row with itself.
    if (axis == 1) place = std::clamp(place, 0.0F, static_cast<float>(length - 1));
    const float first = std::floor(place);
    all[i] = {{offset(first), offset(first + 1)},
              {weight(1 - (place - first)), weight(place - first)}};
  }
  return all;
}

template <typename Taps>
at::Tensor interpolate_bytes(const at::Tensor& image, Size size,
                             std::vector<Taps> (*taps_along)(const at::Tensor&, int,
                                                             std::int64_t)) {
  at::Tensor result = allocate_image(size, image.size(2));
  resize_simd::interpolate(
      resize_simd::Task<Taps>{image.const_data_ptr<std::uint8_t>(), image.size(1) * image.size(2),
                              image.size(2), taps_along(image, 0, size.height),
                              taps_along(image, 1, size.width)},
      result.data_ptr<std::uint8_t>());
  return result;
}

at::Tensor interpolate(const at::Tensor& batch, at::IntArrayRef size, const Resampling& how) {
  if (how.filter == Resampling::Filter::bilinear) {
    return how.like_pillow ? at::_upsample_bilinear2d_aa(batch, size, false)
                           : at::upsample_bilinear2d(batch, size, false);
  }
  return how.like_pillow ? at::_upsample_bicubic2d_aa(batch, size, false)
                         : at::upsample_bicubic2d(batch, size, false);
}

}  // namespace

at::Tensor& image_of(Sample& sample) {
  if (at::Tensor* image = sample.fields.find(kImage)) return *image;
  throw InputError("the image is not loaded\nStart the pipeline with LoadImageFromFile.");
}

void check_image_size(Size size) {
  if (size.height > kMaxPixels / std::max<std::int64_t>(size.width, 1)) {
    throw InputError("an image of {} x {} is past the limit of {} pixels", size.width, size.height,
                     kMaxPixels);
  }
}

at::Tensor allocate_image(Size size, std::int64_t channels) {
  check_image_size(size);
  return at::empty({size.height, size.width, channels}, at::kByte);
}

at::Tensor crop(const at::Tensor& image, const Box& box) {
  return image.narrow(0, box.top, box.size.height).narrow(1, box.left, box.size.width);
}

at::Tensor mirror(const at::Tensor& image) {
  if (image.dim() != 3 || image.size(2) != 3 || image.scalar_type() != at::kByte) {
    return image.flip(1);
  }
  const at::Tensor source = with_dense_rows(image);
  at::Tensor result = at::empty(image.sizes(), at::kByte);
  const auto* in = source.const_data_ptr<std::uint8_t>();
  auto* out = result.data_ptr<std::uint8_t>();
  for (std::int64_t row = 0; row < source.size(0); ++row) {
    resize_simd::reverse_pixels(in + row * source.stride(0), source.size(1),
                                out + row * result.stride(0));
  }
  return result;
}

// Where a place falls between two lines, rounding decides, so the arithmetic is each library's own.
std::vector<std::int64_t> nearest_lines(std::int64_t length, std::int64_t count, bool like_pillow) {
  const auto old_side = static_cast<double>(length);
  const auto new_side = static_cast<double>(count);
  const double step = like_pillow ? old_side / new_side : 1 / (new_side / old_side);
  std::vector<std::int64_t> lines(count);
  double centre = step / 2;
  for (std::int64_t i = 0; i < count; ++i, centre += step) {
    const double place = like_pillow ? centre : static_cast<double>(i) * step;
    lines[i] = std::min(static_cast<std::int64_t>(place), length - 1);
  }
  return lines;
}

at::Tensor resize(const at::Tensor& image, Size size, const Resampling& resampling) {
  size = {std::max<std::int64_t>(size.height, 1), std::max<std::int64_t>(size.width, 1)};
  if (size == size_of(image)) return image;
  check_image_size(size);
  if (resampling.filter == Resampling::Filter::nearest) {
    return pick_nearest(image.contiguous(), size, resampling.like_pillow);
  }
  if (image.scalar_type() == at::kByte && !resampling.like_pillow) {
    return resampling.filter == Resampling::Filter::bicubic
               ? interpolate_bytes(with_dense_rows(image), size, cubic_taps)
               : interpolate_bytes(with_dense_rows(image), size, linear_taps);
  }
  // ATen's vectorised kernel wants a dense channels-last batch.
  const at::Tensor batch = image.contiguous().unsqueeze(0).permute({0, 3, 1, 2});
  return interpolate(batch, {size.height, size.width}, resampling)[0].permute({1, 2, 0});
}

}  // namespace keel
