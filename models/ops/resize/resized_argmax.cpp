#include "models/ops/resize/resized_argmax.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "models/ops/resize/argmax_simd.h"
#include "models/ops/resize/resample.h"

namespace keel {
namespace {

std::vector<argmax_simd::Blend> blends_along(std::int64_t length, const WayBack& way,
                                             kernels::Axis::Rule rule) {
  const kernels::Axis first{rule, length, way.padded};
  const kernels::Axis second{rule, way.unpadded, way.original};
  std::vector<argmax_simd::Blend> blends;
  for (std::int64_t i = 0; i < way.original; ++i) {
    const auto [low, high, share] = second.locate<float>(i);
    const auto a = first.locate<float>(low);
    const auto b = first.locate<float>(high);
    blends.push_back({{a.low, a.high, b.low, b.high},
                      {(1 - share) * (1 - a.share_of_high), (1 - share) * a.share_of_high,
                       share * (1 - b.share_of_high), share * b.share_of_high}});
  }
  return blends;
}

}  // namespace

at::Tensor resized_argmax(const at::Tensor& logits, const std::array<WayBack, 2>& ways,
                          bool align_corners) {
  const at::Tensor pixels = logits.to(at::kFloat).permute({1, 2, 0}).contiguous();
  const auto rows = blends_along(pixels.size(0), ways[0], linear_rule(align_corners));
  const auto columns = blends_along(pixels.size(1), ways[1], linear_rule(align_corners));
  const argmax_simd::Resized resized{pixels.const_data_ptr<float>(), pixels.size(1), pixels.size(2),
                                     rows, columns};
  at::Tensor labels = at::empty({ways[0].original, ways[1].original}, at::kLong);
  at::parallel_for(
      0, labels.size(0), 8,
      std::bind_front(argmax_simd::find_labels, resized, labels.data_ptr<std::int64_t>()));
  return labels;
}

}  // namespace keel
