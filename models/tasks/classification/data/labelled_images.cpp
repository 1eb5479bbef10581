#include "models/tasks/classification/data/labelled_images.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "models/image/blank.h"
#include "models/image/picture.h"
#include "models/tasks/classification/parts.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset_options.h"
#include "runtime/data/holdout.h"

namespace keel::classification {
namespace {

std::string read_prefix(const Options& options) {
  const Node* node = options.take("data_prefix");
  if (node && node->get_if<Node::Map>()) {
    return options.section("data_prefix").get<std::string>("img_path");
  }
  return options.get_or<std::string>("data_prefix", "");
}

}  // namespace

LabelledImages::LabelledImages(const Options& options, const Context& context)
    : pipeline_(options, context),
      root_(expand_home(options.get_or<std::string>("data_root", ""))),
      prefix_(root_ / expand_home(read_prefix(options))) {
  const Options holder = options.has("classes") ? options : options.section("metainfo");
  class_names_ = read_class_names(holder);
  class_names_source_ = holder.where("classes");
  options.inapplicable({"serialize_data", "lazy_init", "max_refetch"});
  options.take("test_mode");
  options.take("indices");
  options.take("holdout");
  trained_names_ = context.class_names;
  has_own_list_ = !class_names_.empty();
  if (has_own_list_ || trained_names_.empty()) return;
  class_names_ = trained_names_;
  class_names_source_ = "the training set";
}

bool LabelledImages::wants_training_split(const Options& options) {
  options.inapplicable({"download"});
  if (!options.has("split")) return !options.get_or("test_mode", false);
  return options.one_of("split", {"train", "test"}) == "train";
}

void LabelledImages::set_items(const Options& options, std::vector<std::int64_t> labels,
                               std::vector<std::string> own_names) {
  labels_ = std::move(labels);
  if (class_names_.empty() || (!has_own_list_ && share_a_class(own_names, trained_names_))) {
    class_names_ = std::move(own_names);
  }
  items_ = read_items(options, std::ssize(labels_), [&](std::int64_t i) { return item_name(i); });
  if (items_.empty()) options.fail({}, "has no samples");
  if (!class_names_.empty()) check_labels(std::ssize(class_names_));
  if (trained_names_.empty() || class_names_ == trained_names_) return;
  const auto numbers = renumber_classes(class_names_, trained_names_, options.where());
  for (std::int64_t& label : labels_) {
    if (label < std::ssize(numbers)) label = numbers[label];
  }
  class_names_ = trained_names_;
}

std::string LabelledImages::why_blank(std::int64_t index, const Sample& sample) const {
  return why_pixels_are_blank(sample.fields.at(kImage), file(index));
}

Sample LabelledImages::load(std::int64_t index, RandomKey key) const {
  const std::int64_t item = items_[index];
  Sample sample{item_name(item), {{kLabel, at::scalar_tensor(labels_[item], at::kLong)}}};
  blame(sample.name, [&] {
    fill(item, sample);
    pipeline_.apply(sample, key);
    image_of(sample);
  });
  return sample;
}

Classes LabelledImages::classes() const {
  if (!class_names_.empty()) return {class_names_, std::ssize(class_names_)};
  return {{}, std::ranges::max(labels_) + 1};
}

Measurements LabelledImages::measure(std::int64_t /*index*/, const Sample& sample) const {
  return measure_image(sample);
}

std::string LabelledImages::picture(std::int64_t index, const Sample& sample) const {
  Picture picture(sample.fields.at(kImage), class_names_);
  picture.caption({0, 0}, labels_[items_[index]]);
  return picture.to_png();
}

void LabelledImages::check_labels(std::int64_t class_count) const {
  const auto outside =
      std::ranges::find_if(items_, [&](auto item) { return labels_[item] >= class_count; });
  if (outside == items_.end()) return;
  const auto [lowest, highest] = std::ranges::minmax(labels_);
  const std::string hint =
      lowest >= 1 && highest == class_count
          ? fmt::format(
                "The labels run from {} to {}, so they may start at 1. They must start at 0.",
                lowest, highest)
          : fmt::format("The labels run up to {}: correct them, or the number of classes.",
                        highest);
  throw InputError("{}: label {} is outside the {} classes (0..{})\n{}", label_source(*outside),
                   labels_[*outside], class_count, class_count - 1, hint);
}

}  // namespace keel::classification
