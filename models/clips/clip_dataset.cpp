#include "models/clips/clip_dataset.h"

#include <algorithm>
#include <numeric>

#include <ATen/ATen.h>

#include "models/clips/clip_task.h"
#include "models/image/blank.h"
#include "models/image/picture.h"
#include "runtime/core/checksum.h"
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

void ClipDataset::set_clips(const Options& options, const Context& context, std::vector<Clip> clips,
                            std::vector<std::string> class_names) {
  clips_ = std::move(clips);
  if (clips_.empty()) options.fail({}, "has no samples\nIts annotations list no clips.");
  items_ = read_indices(options, std::ssize(clips_));
  if (items_.empty()) options.fail("indices", "leaves no samples");
  const std::vector<std::string>& trained = context.class_names;
  if (!class_names.empty() && !trained.empty() && class_names != trained) {
    check_labels(std::ssize(class_names));
    const auto numbers = renumber_classes(class_names, trained, options.where());
    for (Clip& each : clips_) {
      for (std::int64_t& label : each.labels) {
        if (label < std::ssize(numbers)) label = numbers[label];
      }
    }
  }
  if (!trained.empty()) class_names = trained;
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

std::string ClipDataset::annotation_checksum() const {
  Checksum checksum;
  for (const std::int64_t item : items_) checksum.add_numbers(clips_[item].frames);
  return checksum.text();
}

std::string ClipDataset::why_blank(std::int64_t /*index*/, const Sample& sample) const {
  return why_pixels_are_blank(sample.fields.at(kFrames));
}

void ClipDataset::verify(std::int64_t index) const {
  constexpr std::int64_t kFramesAtOnce = 64;
  Sample sample{.name = name(index)};
  blame(sample.name, [&] {
    const std::unique_ptr<FrameSource> source = open(items_[index], sample);
    for (std::int64_t first = 0; first < source->count(); first += kFramesAtOnce) {
      std::vector<std::int64_t> frames(std::min(kFramesAtOnce, source->count() - first));
      std::iota(frames.begin(), frames.end(), first);
      source->read(frames);
    }
  });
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

std::string ClipDataset::picture(std::int64_t index, const Sample& sample) const {
  Picture picture = draw_clip(sample, classes_.names, kMaxPixels);
  const auto width = static_cast<double>(kClipColumns * sample.fields.at(kFrames).size(2));
  const std::vector<std::int64_t>& labels = clip(index).labels;
  for (double i = 0; const std::int64_t label : labels) {
    picture.caption({width * i++ / static_cast<double>(labels.size()), 0}, label);
  }
  return picture.to_png();
}

}  // namespace keel::clips
