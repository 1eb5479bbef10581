#include "models/image/picture.h"

#include <algorithm>
#include <cmath>

#include <png.h>

#include <ATen/ATen.h>

#include "models/image/colour.h"
#include "models/image/opencv.h"
#include "runtime/core/timeline.h"
#include "runtime/core/unicode.h"

namespace keel {
namespace {

constexpr std::int64_t kLeastSide = 400;
constexpr std::int64_t kLineWidth = 2;

// A class's colour, light enough for black writing. Steps of the golden ratio keep any few hues far
// apart.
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

Picture::Picture(const at::Tensor& image, std::vector<std::string> class_names,
                 std::int64_t longest_side)
    : class_names_(std::move(class_names)) {
  const at::Tensor bytes = image.clamp(0, 255).to(at::kByte).expand({-1, -1, 3});
  const std::int64_t side = std::max(image.size(0), image.size(1));
  if (side > longest_side) {
    zoom_ = static_cast<double>(longest_side) / static_cast<double>(side);
    const auto shrunk = [&](int axis) { return divide_up(image.size(axis) * longest_side, side); };
    pixels_ =
        resize(bytes.contiguous(), {shrunk(0), shrunk(1)}, {.like_pillow = true}).contiguous();
  } else {
    const std::int64_t factor = divide_up(kLeastSide, side);
    zoom_ = static_cast<double>(factor);
    pixels_ = bytes.repeat_interleave(factor, 0).repeat_interleave(factor, 1).contiguous();
  }
}

Box Picture::place(Point point, Size size) const {
  size = {std::min(size.height, pixels_.size(0)), std::min(size.width, pixels_.size(1))};
  const auto nearest = [&](double at, std::int64_t last) {
    return std::lround(std::clamp(at * zoom_, 0.0, static_cast<double>(last)));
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

void Picture::shade(const RunMask& mask, std::int64_t label, bool ignored) {
  const Size size = size_of(pixels_);
  const auto lines = [&](std::int64_t count) {
    std::vector<std::int64_t> sources(count);
    for (std::int64_t i = 0; i < count; ++i) {
      sources[i] = static_cast<std::int64_t>((static_cast<double>(i) + 0.5) / zoom_);
    }
    return sources;
  };
  const RunMask whole = mask.resampled(lines(size.height), lines(size.width));
  RunMask edge;
  for (const auto& [down, right] : {std::pair{1, 0}, {-1, 0}, {0, 1}, {0, -1}}) {
    edge = edge.united(whole.without(whole.shifted(down, right, size)));
  }
  const at::Tensor colour = colour_of(label, ignored).flatten();
  const auto levels = colour.accessor<std::uint8_t, 1>();
  auto pixels = pixels_.accessor<std::uint8_t, 3>();
  const auto paint = [&](const RunMask& part, int thirds) {
    for (const auto& [column, top, bottom] : part.runs()) {
      for (std::int32_t row = top; row < bottom; ++row) {
        for (int c = 0; c < 3; ++c) {
          std::uint8_t& level = pixels[row][column][c];
          level = (level * (3 - thirds) + levels[c] * thirds) / 3;
        }
      }
    }
  };
  paint(whole, 1);
  paint(edge, 3);
}

void Picture::tint(const at::Tensor& labels, std::int64_t ignored) {
  constexpr std::int64_t kStripe = 4;
  const at::Tensor counts = labels.flatten().bincount();
  const at::Tensor table = at::zeros({counts.size(0), 1, 3}, at::kByte);
  for (const at::Tensor& present : counts.nonzero().flatten().unbind()) {
    const auto label = present.item<std::int64_t>();
    table[label].copy_(colour_of(label, label == ignored)[0]);
  }
  const auto colour_at = table.accessor<std::uint8_t, 3>();
  const auto label_at = labels.accessor<std::uint8_t, 2>();
  auto pixels = pixels_.accessor<std::uint8_t, 3>();
  for (std::int64_t row = 0; row < pixels.size(0); ++row) {
    for (std::int64_t column = 0; column < pixels.size(1); ++column) {
      const std::int64_t label =
          label_at[row * labels.size(0) / pixels.size(0)][column * labels.size(1) / pixels.size(1)];
      const bool dark = label == ignored && (row + column) / kStripe % 2 == 0;
      for (int c = 0; c < 3; ++c) {
        std::uint8_t& level = pixels[row][column][c];
        level = (level + (dark ? 0 : colour_at[label][0][c])) / 2;
      }
    }
  }
  // Each class that has a fiftieth of the pixels is named, at the middle one of them.
  const double scale =
      static_cast<double>(pixels.size(1)) / zoom_ / static_cast<double>(labels.size(1));
  for (std::int64_t label = 0; label < counts.size(0); ++label) {
    const auto count = counts[label].item<std::int64_t>();
    if (label == ignored || count * 50 < labels.numel()) continue;
    const auto row = (labels == label).nonzero()[count / 2][0].item<std::int64_t>();
    const auto column = (labels[row] == label).nonzero().median().item<double>();
    caption({column * scale, static_cast<double>(row) * scale}, label);
  }
}

void Picture::caption(Point bottom_left, std::int64_t label, bool ignored) {
  write(bottom_left, legible_name(label) + (ignored ? " (ignored)" : ""),
        colour_of(label, ignored));
}

void Picture::caption_with_score(Point bottom_left, std::int64_t label, double score) {
  write(bottom_left, fmt::format("{} {:.2f}", legible_name(label), score), colour_of(label, false));
}

void Picture::subtitle(std::string_view text) {
  std::string legible = " ";
  for (const char32_t code : decode_utf8(text).substr(0, 400)) {
    legible += code >= ' ' && code <= '~' ? static_cast<char>(code) : '?';
  }
  const at::Tensor strip = (255 - render_text(legible)).expand({-1, -1, 3});
  const std::int64_t width = std::max(strip.size(1), pixels_.size(1));
  const auto widened = [&](const at::Tensor& part) {
    return at::constant_pad_nd(part, {0, 0, 0, width - part.size(1)}, 255);
  };
  if (strip.numel() > 0) pixels_ = at::cat({widened(pixels_), widened(strip)});
}

// The font is ASCII, so any other name is replaced by its number.
std::string Picture::legible_name(std::int64_t label) const {
  const bool legible =
      label < std::ssize(class_names_) &&
      std::ranges::all_of(class_names_[label], [](unsigned char c) { return c < 127; });
  return legible ? class_names_[label].substr(0, 60) : std::to_string(label);
}

void Picture::write(Point bottom_left, const std::string& text, const at::Tensor& colour) {
  const at::Tensor ink = render_text(text);
  const double height = static_cast<double>(ink.size(0)) / zoom_;
  const Box area = place({bottom_left.x, bottom_left.y - height}, size_of(ink));
  crop(pixels_, area).copy_((1 - crop(ink, {0, 0, area.size}) / 255.0) * colour);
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
