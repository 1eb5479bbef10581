#include "models/image/transparency.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include <ATen/ATen.h>

namespace keel {
namespace {

// The level of grey to put the image on, if it needs one.
std::optional<int> backdrop_for(const at::Tensor& image) {
  const std::int64_t colours = image.size(2) - 1;
  const auto* const begin = image.const_data_ptr<std::uint8_t>();
  const auto* const end = begin + image.numel();
  const auto* background = begin;
  while (background < end && background[colours] != 0) background += colours + 1;
  if (background == end) return std::nullopt;

  const auto is_alike = [](int a, int b) { return std::abs(a - b) <= 8; };
  std::int64_t shown = 0;
  std::int64_t lost = 0;
  for (const auto* pixel = begin; pixel < end; pixel += colours + 1) {
    if (pixel[colours] == 0) continue;
    ++shown;
    lost += std::equal(pixel, pixel + colours, background, is_alike) ? 1 : 0;
  }
  if (2 * lost <= shown) return std::nullopt;
  return *std::min_element(background, background + colours) < 128 ? 255 : 0;
}

}  // namespace

at::Tensor remove_alpha(const at::Tensor& image) {
  const at::Tensor colours = image.narrow(2, 0, image.size(2) - 1);
  const std::optional<int> backdrop = backdrop_for(image.contiguous());
  if (!backdrop) return colours.contiguous();
  const at::Tensor cover = image.narrow(2, -1, 1).to(at::kFloat) / 255;
  return (colours * cover + (1 - cover) * *backdrop).round().to(at::kByte).contiguous();
}

}  // namespace keel
