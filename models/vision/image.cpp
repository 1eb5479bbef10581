#include "models/vision/image.h"

#include <ATen/ATen.h>

namespace keel {
namespace {

at::Tensor interpolate(const at::Tensor& batch, at::IntArrayRef size, const Resampling& how) {
  if (how.filter == Resampling::Filter::nearest) {
    return how.like_pillow ? at::_upsample_nearest_exact2d(batch, size)
                           : at::upsample_nearest2d(batch, size);
  }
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
  // ATen's vectorised kernel wants a dense channels-last batch.
  const at::Tensor batch = image.contiguous().unsqueeze(0).permute({0, 3, 1, 2});
  return interpolate(batch, {size.height, size.width}, resampling)[0].permute({1, 2, 0});
}

}  // namespace keel
