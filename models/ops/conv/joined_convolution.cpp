#include "models/ops/conv/joined_convolution.h"

#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>

#include "models/ops/linear.h"
#include "models/ops/resize/resample.h"

namespace keel {
namespace {

// [B, from * taps, R] to [B, to, R]: each tap's lines are resized and moved by the tap's offset,
// and all are added up.
at::Tensor gather_taps(const at::Tensor& lines, std::int64_t taps, std::int64_t to,
                       bool align_corners) {
  const auto wide = lines.options().dtype(lines.dtype() == at::kDouble ? at::kDouble : at::kFloat);
  const at::Tensor resizing =
      resample_axis(at::eye(lines.size(1) / taps, wide), 0, to, linear_rule(align_corners));
  const at::Tensor shares =
      at::constant_pad_nd(resizing, {0, 0, taps / 2, taps / 2}).unfold(0, taps, 1).flatten(1);
  return shares.to(lines.dtype()).expand({lines.size(0), -1, -1}).bmm(lines);
}

}  // namespace

at::Tensor JoinedMaps::join(bool tuned) const {
  std::vector<at::Tensor> parts{maps.front()};
  for (const at::Tensor& map : maps | std::views::drop(1)) {
    parts.push_back(resize_bilinear(map, map_size(maps.front()), align_corners, tuned));
  }
  return at::cat(parts, 1);
}

at::Tensor conv2d_joined(const JoinedMaps& input, const at::Tensor& weight, const Compute& compute,
                         const ConvEpilogue& epilogue) {
  const std::int64_t channels = weight.size(0);
  const std::int64_t taps = weight.size(2);
  std::vector<std::int64_t> widths(input.maps.size());
  std::ranges::transform(input.maps, widths.begin(), [](const auto& map) { return map.size(1); });
  const auto weights = weight.permute({0, 2, 3, 1}).split_with_sizes(widths, 3);

  const at::Tensor& first = input.maps.front();
  at::Tensor sum = conv2d(first, weights.front().permute({0, 3, 1, 2}), {.padding = taps / 2},
                          compute, {.bias = epilogue.bias})
                       .permute({0, 2, 3, 1});
  for (std::size_t i = 1; i < weights.size(); ++i) {
    const at::Tensor pixels = input.maps[i].permute({0, 2, 3, 1}).contiguous();
    const at::Tensor products = linear(pixels, weights[i].flatten(0, 2), {}, compute)
                                    .unflatten(3, {channels, taps, taps})
                                    .permute({0, 1, 4, 2, 5, 3})  // [N, h, taps, w, taps, C]
                                    .reshape({pixels.size(0), pixels.size(1) * taps, -1});
    const at::Tensor rows = gather_taps(products, taps, first.size(2), input.align_corners);
    sum = sum + gather_taps(rows.view({-1, pixels.size(2) * taps, channels}), taps, first.size(3),
                            input.align_corners)
                    .view_as(sum);
  }
  sum = sum.permute({0, 3, 1, 2});
  return epilogue.activation == Activation::relu ? sum.relu() : activate(sum, epilogue.activation);
}

}  // namespace keel
