#include "models/clips/clip_dataset.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/vision/picture.h"
#include "runtime/data/dataset_options.h"

namespace keel::clips {
namespace {

constexpr const char* kTotalFrames = "total_frames";

}  // namespace

ClipDataset::ClipDataset(const Options& options, const Context& context)
    : pipeline_(options, context),
      root_(expand_home(options.get_or<std::string>("data_root", ""))) {
  options.inapplicable({"serialize_data", "lazy_init", "max_refetch", "test_mode"});
}

void ClipDataset::set_clips(const Options& options, std::vector<Clip> clips,
                            std::vector<std::string> class_names) {
  clips_ = std::move(clips);
  if (clips_.empty()) options.fail({}, "has no samples\nIts annotations list no clips.");
  items_ = read_indices(options, std::ssize(clips_));
  if (items_.empty()) options.fail("indices", "leaves no samples");
  classes_.count = std::ssize(class_names);
  classes_.names = std::move(class_names);
  if (classes_.count > 0) {
    check_labels(classes_.count);
    return;
  }
  for (const Clip& each : clips_) {
    for (const std::int64_t label : each.labels) {
      classes_.count = std::max(classes_.count, label + 1);
    }
  }
}

Sample ClipDataset::load(std::int64_t index, RandomKey key) const {
  Sample sample{.name = name(index), .record = record(index)};
  blame(sample.name, [&] {
    const std::shared_ptr<FrameSource> source = open(items_[index], sample);
    sample.source = source;
    sample.fields[kTotalFrames] = at::scalar_tensor(source->count(), at::kLong);
    pipeline_.apply(sample, key);
    frames_of(sample);
  });
  return sample;
}

void ClipDataset::check_labels(std::int64_t class_count) const {
  const auto has_label = [&](std::int64_t label) {
    return std::ranges::any_of(
        clips_, [&](const Clip& c) { return std::ranges::count(c.labels, label) > 0; });
  };
  for (const std::int64_t item : items_) {
    for (const std::int64_t label : clips_[item].labels) {
      if (label < class_count) continue;
      throw InputError("{}: label {} is outside the {} classes (0..{})\n{}", clips_[item].place,
                       label, class_count, class_count - 1,
                       label == class_count && !has_label(0)
                           ? "No label is 0, so they may start at 1. They must start at 0."
                           : "Correct it, or the number of classes.");
    }
  }
}

Measurements ClipDataset::measure(std::int64_t /*index*/, const Sample& sample) const {
  const auto one = [](std::int64_t size) { return std::vector{static_cast<double>(size)}; };
  const at::Tensor& frames = sample.fields.at(kFrames);
  return {{"video frames", one(sample.fields.at(kTotalFrames).item<std::int64_t>())},
          {"input frames", one(frames.size(0))},
          {"input width", one(frames.size(2))},
          {"input height", one(frames.size(1))}};
}

// Eight frames from start to end, in two rows.
std::string ClipDataset::picture(std::int64_t index, const Sample& sample) const {
  constexpr std::int64_t kColumns = 4;
  const at::Tensor& frames = sample.fields.at(kFrames);
  const auto [height, width] = frame_size(frames);
  const at::Tensor shown =
      at::arange(2 * kColumns).mul_(frames.size(0) - 1).floor_divide_(2 * kColumns - 1);
  const at::Tensor cells = frames.size(3) == 0
                               ? at::zeros({2 * kColumns, height, width, 3}, at::kByte)
                               : frames.index_select(0, shown).flip(3);
  Picture picture(
      cells.unflatten(0, {2, kColumns}).transpose(1, 2).reshape({2 * height, kColumns * width, 3}),
      classes_.names);
  if (const at::Tensor* all = sample.fields.find(kKeypoints)) {
    const at::Tensor chosen = all->index_select(0, shown);
    const auto points = chosen.accessor<float, 3>();
    for (std::int64_t cell = 0; cell < points.size(0); ++cell) {
      const Box place{cell / kColumns * height, cell % kColumns * width, {height, width}};
      for (std::int64_t k = 0; k < points.size(1); ++k) {
        const Point own{points[cell][k][0], points[cell][k][1]};
        if (own.x < 0 || own.y < 0 || own.x >= static_cast<double>(width) ||
            own.y >= static_cast<double>(height))
          continue;
        const Point at{static_cast<double>(place.left) + own.x,
                       static_cast<double>(place.top) + own.y};
        picture.frame(at, {at.x + 1, at.y + 1}, k);
      }
    }
  }
  const std::vector<std::int64_t>& labels = clip(index).labels;
  for (double i = 0; const std::int64_t label : labels) {
    picture.caption(
        {static_cast<double>(kColumns * width) * i++ / static_cast<double>(labels.size()), 0},
        label);
  }
  return picture.to_png();
}

}  // namespace keel::clips
