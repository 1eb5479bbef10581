#include "models/tasks/detection/networks/image_metas.h"

#include <ATen/ATen.h>

#include "models/image/image.h"
#include "models/ops/boxes/boxes.h"
#include "models/tasks/detection/fields.h"
#include "runtime/core/timeline.h"

namespace keel::detection {
namespace {

constexpr const char* kSizes = "sizes";
constexpr const char* kToOriginal = "to_original";

void collate_objects(std::span<const Sample> samples, Fields& batch) {
  std::int64_t most = 1;  // A batch without objects gets one of padding, so that indexing works.
  for (const Sample& sample : samples) most = std::max(most, sample.fields.at(kBoxes).size(0));
  const at::Tensor boxes = at::zeros({std::ssize(samples), most, 4}, at::kFloat);
  const at::Tensor labels = at::full({std::ssize(samples), most}, kNoObject, at::kLong);
  for (std::int64_t i = 0; const Sample& sample : samples) {
    const std::int64_t count = sample.fields.at(kBoxes).size(0);
    boxes[i].narrow(0, 0, count).copy_(sample.fields.at(kBoxes));
    labels[i++]
        .narrow(0, 0, count)
        .copy_(sample.fields.at(kLabels))
        .masked_fill_(sample.fields.at(kIgnored), kIgnoredRegion);
  }
  batch[kBoxes] = boxes;
  batch[kLabels] = labels;
}

}  // namespace

void ImageMetas::collate(std::span<const Sample> samples, std::int64_t pad_size_divisor,
                         Fields& batch) {
  const auto padded = [&](std::int64_t side) {
    return divide_up(side, pad_size_divisor) * pad_size_divisor;
  };
  std::vector<std::int64_t> sides;
  std::vector<at::Tensor> factors;
  for (const Sample& sample : samples) {
    const auto [height, width] = size_of(sample.fields.at(kImage));
    sides.insert(sides.end(), {width, height, padded(width), padded(height)});
    const at::Tensor* factor = sample.fields.find(kScaleFactor);
    factors.push_back(factor ? *factor : at::ones({2}, at::kDouble));
  }
  batch[kSizes] = at::tensor(sides).view({-1, 2, 2}).to(at::kFloat);
  batch[kToOriginal] = at::stack(factors).reciprocal();
  const auto has_boxes = [](const Sample& sample) { return sample.fields.contains(kBoxes); };
  if (std::ranges::all_of(samples, has_boxes)) collate_objects(samples, batch);
}

void ImageMetas::scale(Fields& batch, Point factors) {
  const at::Tensor both = at::tensor({factors.x, factors.y});
  batch[kSizes] = (batch.at(kSizes) * both).floor().to(at::kFloat);
  batch[kToOriginal] = batch.at(kToOriginal) / both;
  if (at::Tensor* boxes = batch.find(kBoxes)) *boxes = *boxes * both.repeat({2}).to(at::kFloat);
}

void ImageMetas::pad_objects(Fields& batch) {
  if (!batch.contains(kBoxes)) return;
  const std::int64_t count = batch.at(kLabels).size(1);
  std::int64_t padded = 32;
  while (padded < count) padded *= 4;
  batch[kBoxes] = at::constant_pad_nd(batch.at(kBoxes), {0, 0, 0, padded - count});
  batch[kLabels] = at::constant_pad_nd(batch.at(kLabels), {0, padded - count}, kNoObject);
}

ImageMetas ImageMetas::of(const Fields& batch) {
  const auto optional = [&](const char* name) {
    return batch.contains(name) ? batch.at(name) : at::Tensor();
  };
  const at::Tensor& sizes = batch.at(kSizes);
  return {sizes.select(1, 0), sizes.select(1, 1), batch.at(kToOriginal), optional(kBoxes),
          optional(kLabels)};
}

}  // namespace keel::detection
