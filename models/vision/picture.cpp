#include "models/vision/picture.h"

#include <algorithm>
#include <cmath>

#include <png.h>

#include <ATen/ATen.h>

#include "models/vision/colour.h"
#include "models/vision/opencv.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

constexpr std::int64_t kLeastSide = 400;
constexpr std::int64_t kLineWidth = 2;

// Light enough for black writing. Steps of the golden ratio keep any few hues far apart.
at::Tensor colour_of(std::int64_t label, bool ignored) {
  if (ignored) return at::full({1, 1, 3}, 190, at::kByte);
  const double turns = std::remainder(0.618 * static_cast<double>(label), 1);
  return adjust_hue(at::tensor({90, 255, 90}, at::kByte).view({1, 1, 3}), turns);
}

}  // namespace

Measurements measure_image(const Sample& sample) {
  Measurements sizes;
  if (const at::Tensor* original = sample.fields.find(kOriginalSize)) {
    sizes["image width"] = {(*original)[1].item<double>()};
    sizes["image height"] = {(*original)[0].item<double>()};
  }
  const Size input = size_of(sample.fields.at(kImage));
  sizes["input width"] = {static_cast<double>(input.width)};
  sizes["input height"] = {static_cast<double>(input.height)};
  return sizes;
}

Picture::Picture(const at::Tensor& image, std::vector<std::string> class_names)
    : class_names_(std::move(class_names)),
      zoom_(divide_up(kLeastSide, std::max(image.size(0), image.size(1)))) {
  const at::Tensor bytes = image.clamp(0, 255).to(at::kByte).expand({-1, -1, 3});
  pixels_ = bytes.repeat_interleave(zoom_, 0).repeat_interleave(zoom_, 1).contiguous();
}

Box Picture::place(Point point, Size size) const {
  size = {std::min(size.height, pixels_.size(0)), std::min(size.width, pixels_.size(1))};
  const auto nearest = [&](double at, std::int64_t last) {
    return std::lround(std::clamp(at * static_cast<double>(zoom_), 0.0, static_cast<double>(last)));
  };
  return {nearest(point.y, pixels_.size(0) - size.height),
          nearest(point.x, pixels_.size(1) - size.width), size};
}

void Picture::frame(Point top_left, Point bottom_right, std::int64_t label, bool ignored) {
  const Box first = place(top_left, {kLineWidth, kLineWidth});
  const Box last = place(bottom_right, first.size);
  const Size across{first.size.height, last.left - first.left + first.size.width};
  const Size down{last.top - first.top + first.size.height, first.size.width};
  for (const Box& side : {Box{first.top, first.left, across}, Box{last.top, first.left, across},
                          Box{first.top, first.left, down}, Box{first.top, last.left, down}}) {
    crop(pixels_, side).copy_(colour_of(label, ignored));
  }
}

void Picture::outline(std::span<const Point> corners, std::int64_t label, bool ignored) {
  const at::Tensor colour = colour_of(label, ignored);
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const Box from = place(corners[i], {kLineWidth, kLineWidth});
    const Box to = place(corners[(i + 1) % corners.size()], from.size);
    const std::int64_t steps = std::max(std::abs(to.top - from.top), std::abs(to.left - from.left));
    for (std::int64_t step = 0; step < steps; ++step) {
      crop(pixels_, {from.top + (to.top - from.top) * step / steps,
                     from.left + (to.left - from.left) * step / steps, from.size})
          .copy_(colour);
    }
  }
}

void Picture::tint(const at::Tensor& labels, std::int64_t ignored) {
  constexpr std::int64_t kStripe = 4;
  std::vector<at::Tensor> colours(256);
  for (int label = 0; label < 256; ++label) colours[label] = colour_of(label, label == ignored);
  const at::Tensor table = at::cat(colours);
  const auto colour_at = table.accessor<std::uint8_t, 3>();
  const auto label_at = labels.accessor<std::uint8_t, 2>();
  auto pixels = pixels_.accessor<std::uint8_t, 3>();
  for (std::int64_t row = 0; row < pixels.size(0); ++row) {
    for (std::int64_t column = 0; column < pixels.size(1); ++column) {
      const std::int64_t label = label_at[row / zoom_][column / zoom_];
      const bool dark = label == ignored && (row + column) / kStripe % 2 == 0;
      for (int c = 0; c < 3; ++c) {
        std::uint8_t& level = pixels[row][column][c];
        level = (level + (dark ? 0 : colour_at[label][0][c])) / 2;
      }
    }
  }
}

void Picture::caption(Point bottom_left, std::int64_t label, bool ignored) {
  // The font is ASCII, so any other name is replaced by the number that the report gives it.
  const bool legible =
      label < std::ssize(class_names_) &&
      std::ranges::all_of(class_names_[label], [](unsigned char c) { return c < 127; });
  const at::Tensor ink =
      render_text(fmt::format("{:.60}{}", legible ? class_names_[label] : std::to_string(label),
                              ignored ? " (ignored)" : ""));
  const double height = static_cast<double>(ink.size(0)) / static_cast<double>(zoom_);
  const Box area = place({bottom_left.x, bottom_left.y - height}, size_of(ink));
  crop(pixels_, area).copy_((1 - crop(ink, {0, 0, area.size}) / 255.0) * colour_of(label, ignored));
}

std::string png_file_of(const at::Tensor& pixels) {
  const at::Tensor dense = pixels.contiguous();
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = dense.size(0);
  image.width = dense.size(1);
  image.format = dense.size(2) == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_BGR;
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, dense.data_ptr(), 0, nullptr)) {
    throw InternalError("internal error: cannot encode a picture: {}", image.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace keel
