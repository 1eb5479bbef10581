#include "models/tasks/segmentation/networks/preprocessor.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/ops/resize/resample.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/core/timeline.h"
#include "runtime/model/tracing.h"

namespace keel::segmentation {
namespace {

// [N, 2, 2] int64: each image's height and width, then those of its file.
constexpr const char* kImageSizes = "img_sizes";

ImagePreprocessor read_images(const Options& options, std::int64_t channels, double padding) {
  options.one_of("type", {"SegDataPreProcessor", "mmseg.SegDataPreProcessor"});
  options.supports_only("batch_augments", "null");
  auto settings = PreprocessorSettings::read_statistics(options, channels);
  settings.swap_red_and_blue = read_channel_swap(options);
  settings.pad_value = padding;
  return {std::move(settings), channels};
}

void collate_masks(std::span<const Sample> samples, std::int64_t padding, Fields& batch) {
  std::vector<at::Tensor> sizes;
  for (const Sample& sample : samples) sizes.push_back(at::tensor(sample.fields.at(kMask).sizes()));
  const at::Tensor most = (batch[kMaskSizes] = at::stack(sizes)).amax(0);
  const at::Tensor masks =
      at::full({std::ssize(samples), most[0].item<std::int64_t>(), most[1].item<std::int64_t>()},
               padding, at::kByte);
  for (std::int64_t i = 0; const Sample& sample : samples) {
    const at::Tensor& mask = sample.fields.at(kMask);
    crop(masks[i++], {0, 0, size_of(mask)}).copy_(mask);
  }
  batch[kMask] = masks;
}

}  // namespace

Preprocessor::Padding::Padding(const Options& options)
    : least(options.tuple<std::int64_t>("size", {1, 1}, {1, 16384})),
      divisor(options.get_or<std::int64_t>("size_divisor", 1, {1, 1024})) {
  if (options.has("size") && options.has("size_divisor")) {
    options.fail("size_divisor", "cannot go with size\nSet one of them to null.");
  }
}

at::Tensor Preprocessor::Padding::apply(const at::Tensor& maps, double value) const {
  const auto missing = [&](int axis) {
    const std::int64_t side = map_size(maps)[axis];
    return std::max(least[axis], divide_up(side, divisor) * divisor) - side;
  };
  if (least[0] > 1 || least[1] > 1) note_choice_by_size();
  if (missing(0) == 0 && missing(1) == 0 && (divisor == 1 || !is_traced())) return maps;
  return at::constant_pad_nd(maps, {0, missing(1), 0, missing(0)}, value);
}

Preprocessor::Preprocessor(const Options& options, std::int64_t channels)
    : padding_value_(options.get_or("pad_val", 0.0)),
      padding_label_(options.get_or("seg_pad_val", kVoid, {0, kVoid})),
      training_(options),
      evaluation_(options.section("test_cfg")),
      images_(read_images(options, channels, padding_value_)) {}

Fields Preprocessor::collate(std::span<const Sample> samples) const {
  Fields batch = images_.collate(samples);
  std::vector<at::Tensor> sizes;
  for (const Sample& sample : samples) {
    const at::Tensor own = at::tensor(sample.fields.at(kImage).sizes().slice(0, 2));
    const at::Tensor* original = sample.fields.find(kOriginalSize);
    sizes.push_back(at::stack({own, original ? *original : own}));
  }
  batch[kImageSizes] = at::stack(sizes);
  const auto has_mask = [](const Sample& sample) { return sample.fields.contains(kMask); };
  if (std::ranges::all_of(samples, has_mask)) collate_masks(samples, padding_label_, batch);
  return batch;
}

Preprocessor::SegmentationBatch Preprocessor::for_training(const Fields& batch,
                                                           const Compute& compute) const {
  const at::Tensor* mask = batch.find(kMask);
  if (!mask) {
    throw InputError(
        "the training samples have no masks\nAdd LoadAnnotations to train_dataloader's pipeline.");
  }
  const at::Tensor images = images_.forward(batch, compute);
  if (map_size(images) != map_size(*mask)) {
    throw InputError(
        "the training images are {} and their masks are {}\nIn train_dataloader's pipeline, put "
        "LoadAnnotations before the steps that resize or crop.",
        map_size(images), map_size(*mask));
  }
  return {training_.apply(images, padding_value_),
          training_.apply(*mask, static_cast<double>(padding_label_))};
}

at::Tensor Preprocessor::original_sizes(const Fields& batch) {
  return batch.at(kImageSizes).cpu().select(1, 1).contiguous();
}

std::vector<Preprocessor::Group> Preprocessor::for_evaluation(const Fields& batch,
                                                              const Compute& compute) const {
  const at::Tensor images = images_.forward(batch, compute);
  const at::Tensor sizes = batch.at(kImageSizes).cpu();
  const auto sides = sizes.accessor<std::int64_t, 3>();
  const auto size_at = [&](std::int64_t i, int kind) {
    return Size{sides[i][kind][0], sides[i][kind][1]};
  };
  std::vector<Group> groups;
  for (std::int64_t begin = 0, end = 0; begin < images.size(0); begin = end) {
    Group& group = groups.emplace_back(Group{{}, size_at(begin, 0), {}});
    for (; end < images.size(0) && size_at(end, 0) == group.size; ++end) {
      group.original_sizes.push_back(size_at(end, 1));
    }
    group.images = evaluation_.apply(
        images.slice(0, begin, end).slice(2, 0, group.size.height).slice(3, 0, group.size.width),
        padding_value_);
  }
  return groups;
}

}  // namespace keel::segmentation
