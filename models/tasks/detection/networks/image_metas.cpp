#include "models/tasks/detection/networks/image_metas.h"

#include <limits>

#include <ATen/ATen.h>

#include "models/augment/instance_masks.h"
#include "models/augment/preprocessor.h"
#include "models/image/image.h"
#include "models/ops/boxes/boxes.h"
#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "runtime/core/timeline.h"

namespace keel::detection {
namespace {

constexpr const char* kSizes = "sizes";
constexpr const char* kToOriginal = "to_original";
constexpr const char* kMaskExtents = "mask_extents";
constexpr const char* kMaskCentres = "mask_centres";
constexpr const char* kOriginalSizes = "host.original_sizes";
// [most, total, 0]. The counts are in the shape, which a graph of the pass is chosen by.
constexpr const char* kObjectCounts = "object_counts";

// An image's masks are numbered from its place in the batch times this.
constexpr std::int64_t kMasksPerImage = 1L << 16U;
constexpr std::int64_t kAfterAllMasks = std::numeric_limits<std::int32_t>::max();

// Pads to 32, 128, 512 and so on.
at::Tensor padded_along(const at::Tensor& values, std::int64_t dimension, std::int64_t filler) {
  std::int64_t size = 32;
  while (size < values.size(dimension)) size *= 4;
  std::vector<std::int64_t> margins(2 * (values.dim() - dimension));
  margins.back() = size - values.size(dimension);
  return at::constant_pad_nd(values, margins, filler);
}

at::Tensor original_size_of(const Sample& sample) {
  if (const at::Tensor* size = sample.fields.find(kOriginalSize)) return *size;
  const Size size = image_record(sample.record).size;
  return at::tensor({size.height, size.width});
}

at::Tensor batch_extents(const Fields& batch) {
  const Size size = ImagePreprocessor::input_size(batch);
  return at::tensor({size.width, size.height}).to(at::kFloat).repeat({batch.at(kSizes).size(0), 1});
}

void collate_masks(std::span<const Sample> samples, bool as_pixels, Fields& batch) {
  const at::Tensor centres =
      at::zeros({std::ssize(samples), batch.at(kLabels).size(1), 2}, at::kDouble);
  auto centre_of = centres.accessor<double, 3>();
  std::vector<at::Tensor> runs;
  std::vector<at::Tensor> outlines{pack_outlines({})};
  for (std::int64_t image = 0; image < std::ssize(samples); ++image) {
    const Sample& sample = samples[image];
    if (sample.fields.at(kLabels).size(0) > kMasksPerImage) {
      throw InputError("{}: has more than the limit of {} masks", sample.name, kMasksPerImage);
    }
    const auto numbered = [&](const at::Tensor& rows) {
      return rows + at::tensor({image * kMasksPerImage, 0L, 0L, 0L}).to(rows.dtype());
    };
    if (!as_pixels) {
      runs.push_back(numbered(sample.fields.at(kMaskRuns)));
      if (const at::Tensor* corners = sample.fields.find(kMaskOutlines))
        outlines.push_back(numbered(*corners));
      continue;
    }
    const std::vector<RunMask> masks = masks_of(sample);
    runs.push_back(numbered(pack_masks(masks)));
    for (std::int64_t i = 0; i < std::ssize(masks); ++i) {
      const Point centre = masks[i].centre();
      centre_of[image][i][0] = centre.x;
      centre_of[image][i][1] = centre.y;
    }
  }
  batch[kMaskRuns] = at::cat(runs);
  batch[kMaskOutlines] = at::cat(outlines);
  if (as_pixels) batch[kMaskCentres] = centres;
}

void resize_masks(Fields& batch, Size before, Size after, const at::Tensor& factors) {
  const auto rows = nearest_lines(before.height, after.height, /*like_pillow=*/false);
  const auto columns = nearest_lines(before.width, after.width, /*like_pillow=*/false);
  std::vector<RunMask> masks = unpack_masks(batch.at(kMaskRuns));
  for (RunMask& mask : masks) mask = mask.resampled(rows, columns);
  batch[kMaskRuns] = pack_masks(masks);
  batch[kMaskOutlines] = batch.at(kMaskOutlines) * at::cat({at::ones_like(factors), factors});
  batch[kMaskExtents] = (batch.at(kMaskExtents) * factors).round().to(at::kFloat);
  if (at::Tensor* centres = batch.find(kMaskCentres)) *centres = *centres * factors;
}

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

at::Tensor ImageMetas::mask_numbers(const at::Tensor& images, const at::Tensor& objects) {
  return images * kMasksPerImage + objects;
}

void ImageMetas::collate(std::span<const Sample> samples, std::int64_t pad_size_divisor,
                         const Extras& extras, bool pads_masks, Fields& batch) {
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
  const auto all_have = [&](const char* field) {
    return std::ranges::all_of(samples,
                               [&](const Sample& sample) { return sample.fields.contains(field); });
  };
  if (all_have(kBoxes)) collate_objects(samples, batch);
  if (extras.object_counts && all_have(kBoxes)) {
    const at::Tensor counts = batch.at(kLabels).ge(0).sum(1);
    batch[kObjectCounts] = at::empty(
        {counts.max().item<std::int64_t>(), counts.sum().item<std::int64_t>(), 0}, at::kByte);
  }
  if (extras.masks == Extras::Masks::none) return;
  std::vector<at::Tensor> originals;
  std::ranges::transform(samples, std::back_inserter(originals), original_size_of);
  batch[kOriginalSizes] = at::stack(originals);
  if (!all_have(kMaskRuns)) return;
  collate_masks(samples, extras.masks == Extras::Masks::as_pixels, batch);
  batch[kMaskExtents] =
      pads_masks ? batch_extents(batch) : batch.at(kSizes).select(1, 0).contiguous();
}

void ImageMetas::note_padding(Fields& batch, bool pads_masks) {
  batch[kSizes] = at::stack({batch.at(kSizes).select(1, 0), batch_extents(batch)}, 1);
  if (pads_masks && batch.contains(kMaskExtents)) batch[kMaskExtents] = batch_extents(batch);
}

void ImageMetas::note_resize(Fields& batch, Size before, Size after) {
  const at::Tensor both = at::tensor({after.width, after.height}).to(at::kDouble) /
                          at::tensor({before.width, before.height});
  batch[kSizes] = (batch.at(kSizes) * both).floor().to(at::kFloat);
  batch[kToOriginal] = batch.at(kToOriginal) / both;
  if (at::Tensor* boxes = batch.find(kBoxes)) *boxes = *boxes * both.repeat({2}).to(at::kFloat);
  if (batch.contains(kMaskRuns)) resize_masks(batch, before, after, both);
}

void ImageMetas::pad_objects(Fields& batch) {
  const auto pad = [&](const char* name, std::int64_t dimension, std::int64_t filler) {
    if (at::Tensor* field = batch.find(name)) *field = padded_along(*field, dimension, filler);
  };
  pad(kBoxes, 1, 0);
  pad(kLabels, 1, kNoObject);
  pad(kMaskCentres, 1, 0);
  pad(kMaskRuns, 0, kAfterAllMasks);
  pad(kMaskOutlines, 0, kAfterAllMasks);
}

ImageMetas ImageMetas::of(const Fields& batch) {
  const auto optional = [&](const char* name) {
    return batch.contains(name) ? batch.at(name) : at::Tensor();
  };
  const at::Tensor& sizes = batch.at(kSizes);
  const at::Tensor counts = optional(kObjectCounts);
  return {.input = ImagePreprocessor::input_size(batch),
          .sizes = sizes.select(1, 0),
          .padded_sizes = sizes.select(1, 1),
          .to_original = batch.at(kToOriginal),
          .objects = optional(kBoxes),
          .labels = optional(kLabels),
          .masks = {optional(kMaskRuns), optional(kMaskOutlines)},
          .mask_extents = optional(kMaskExtents),
          .mask_centres = optional(kMaskCentres),
          .original_sizes = optional(kOriginalSizes),
          .most_objects = counts.defined() ? counts.size(0) : 0,
          .total_objects = counts.defined() ? counts.size(1) : 0};
}

ImageMetas ImageMetas::in_exported_file(std::int64_t count, Size size, Size input) {
  const auto for_each = [&](Size own) {
    return at::tensor({own.width, own.height}).to(at::kFloat).expand({count, 2});
  };
  return {.input = input,
          .sizes = for_each(size),
          .padded_sizes = for_each(input),
          .to_original = for_each({1, 1}),
          .keeps_masks_small = true};
}

}  // namespace keel::detection
