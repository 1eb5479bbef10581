#include "models/vision/image.h"

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

namespace keel {
namespace {

// For each of `count` rows or columns, the one of the original's `length` that it repeats. Where a
// place falls between two, rounding decides, so the arithmetic is each library's own.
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

at::Tensor pick_nearest(const at::Tensor& image, Size size, bool like_pillow) {
  const std::int64_t pixel_bytes = image.size(2) * image.element_size();
  std::vector<std::int64_t> offsets;  // Of each byte of a new row, in an old one.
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

at::Tensor interpolate(const at::Tensor& batch, at::IntArrayRef size, const Resampling& how) {
  if (how.filter == Resampling::Filter::bilinear) {
    return how.like_pillow ? at::_upsample_bilinear2d_aa(batch, size, false)
                           : at::upsample_bilinear2d(batch, size, false);
  }
  if (how.like_pillow) return at::_upsample_bicubic2d_aa(batch, size, false);
  if (batch.is_floating_point()) return at::upsample_bicubic2d(batch, size, false);
  // OpenCV does not clip between its two passes, and ATen's uint8 kernel does.
  return at::upsample_bicubic2d(batch.to(at::kFloat), size, false)
      .round_()
      .clamp_(0, 255)
      .to(at::kByte);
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

at::Tensor resize(const at::Tensor& image, Size size, const Resampling& resampling) {
  size = {std::max<std::int64_t>(size.height, 1), std::max<std::int64_t>(size.width, 1)};
  if (size == size_of(image)) return image;
  check_image_size(size);
  if (resampling.filter == Resampling::Filter::nearest) {
    return pick_nearest(image.contiguous(), size, resampling.like_pillow);
  }
  // ATen's vectorised kernel wants a dense channels-last batch.
  const at::Tensor batch = image.contiguous().unsqueeze(0).permute({0, 3, 1, 2});
  return interpolate(batch, {size.height, size.width}, resampling)[0].permute({1, 2, 0});
}

}  // namespace keel
