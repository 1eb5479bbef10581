#include "models/tasks/segmentation/data/masked_images.h"

#include <ATen/ATen.h>

#include "models/image/blank.h"
#include "models/image/decode.h"
#include "models/image/picture.h"
#include "runtime/data/dataset_options.h"
#include "runtime/data/holdout.h"

namespace keel::segmentation {
namespace {

// Calls `action`, and puts `name` in front of any InputError that starts with neither `name` nor
// `other`.
auto naming(const std::string& name, const auto& action, const std::string& other = {}) {
  try {
    return action();
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (message.starts_with(name) || (!other.empty() && message.starts_with(other))) throw;
    throw InputError("{}: {}", name, message);
  }
}

}  // namespace

std::string MaskRecord::name() const { return dataset->mask_name(item); }

const MaskCoding& MaskRecord::coding() const { return dataset->coding_; }

StoredMask MaskRecord::read() const {
  return naming(name(), [&] { return dataset->read_mask(item); });
}

std::vector<Level> MaskRecord::usable_levels(const StoredMask& mask) const {
  return naming(name(), [&] {
    std::vector<Level> levels = coding().levels(mask);
    coding().require_usable(mask, levels);
    return levels;
  });
}

at::Tensor MaskRecord::labels(const StoredMask& mask) const {
  return naming(name(), [&] { return coding().labels(mask); });
}

void MaskRecord::require_size_of_image(const StoredMask& mask) const {
  const std::string image = dataset->image_file(item);
  if (image.empty() || peek_image_size(image).value_or(mask.size) == mask.size) return;
  // Only the pipeline knows whether it rotates the image. A damaged image is no fault of the mask.
  try {
    dataset->load_item(item, RandomKey());
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(name())) throw;
  }
}

MaskRecord mask_record(const std::any& record) {
  if (const auto* held = std::any_cast<MaskRecord>(&record)) return *held;
  throw InputError(
      "this dataset has no masks\nUse a segmentation dataset, such as BaseSegDataset.");
}

MaskedImages::MaskedImages(const Options& options, const Context& context, const Preset& preset)
    : pipeline_(options, context), coding_(options, preset, context.class_names) {
  // These options have no effect upstream either, since its segmentation datasets filter nothing.
  options.inapplicable({"test_mode", "filter_cfg", "serialize_data", "lazy_init", "max_refetch"});
  options.supports_only("backend_args", "null");
}

void MaskedImages::set_items(const Options& options, std::int64_t count) {
  items_ = read_items(options, count, [&](std::int64_t i) { return image_name(i); });
  if (items_.empty()) options.fail("indices", "leaves no samples");
}

Sample MaskedImages::load_item(std::int64_t item, RandomKey key) const {
  Sample sample{.name = image_name(item), .record = MaskRecord{this, item}};
  const auto run_pipeline = [&] {
    fill(item, sample);
    pipeline_.apply(sample, key);
    image_of(sample);
  };
  naming(image_name(item), run_pipeline, mask_name(item));
  return sample;
}

Measurements MaskedImages::measure(std::int64_t /*index*/, const Sample& sample) const {
  return measure_image(sample);
}

std::string MaskedImages::picture(std::int64_t /*index*/, const Sample& sample) const {
  const at::Tensor& image = sample.fields.at(kImage);
  Picture picture(image, coding_.class_names());
  if (const at::Tensor* mask = sample.fields.find(kMask)) picture.tint(*mask, kVoid);
  return picture.to_png();
}

std::string MaskedImages::why_blank(std::int64_t index, const Sample& sample) const {
  return why_pixels_are_blank(sample.fields.at(kImage), file(index));
}

std::string MaskedImages::meaning_of(std::int64_t label) const {
  if (label == kVoid) return "ignored";
  const std::vector<std::string>& names = coding_.class_names();
  if (label < std::ssize(names)) return fmt::format("{} {}", label, names[label]);
  const std::int64_t count = coding_.class_count() > 0 ? coding_.class_count() : kVoid;
  return label < count ? fmt::format("class {}", label) : "no class";
}

std::vector<ValueCount> MaskedImages::count_values(std::int64_t index) const {
  if (!loads_masks()) return {};
  const MaskRecord mask{this, items_[index]};
  std::vector<ValueCount> counts;
  for (const Level& level : naming(mask.name(), [&] { return coding_.levels(mask.read()); })) {
    const std::string meaning = meaning_of(level.label);
    counts.push_back({level.is_colour ? level.label : level.value,
                      level.is_colour ? fmt::format("{} ({})", meaning, level.text()) : meaning,
                      level.pixels});
  }
  return counts;
}

}  // namespace keel::segmentation
