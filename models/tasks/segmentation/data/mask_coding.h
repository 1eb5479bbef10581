#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/image/decode_mask.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/config/options.h"

namespace keel::segmentation {

/// What a type of dataset knows of its masks. A config may override any of it.
struct Preset {
  std::vector<std::string> classes{};
  /// The label of each colour, among those classes.
  std::map<Rgb, std::int64_t> palette{};
  std::map<std::int64_t, std::int64_t> label_map{};
  bool reduce_zero_label = false;
  std::optional<std::int64_t> binarize{};
};

/// The options of LoadAnnotations.
struct LoadingOptions {
  explicit LoadingOptions(const Options& options);
  bool operator==(const LoadingOptions&) const = default;

  std::optional<bool> reduce_zero_label;
  std::optional<std::int64_t> binarize;
  /// Where the config has this step, such as "configs/a.yaml:14".
  std::string where;
};

/// One of the values in a mask.
struct Level {
  /// A grey level or a palette index; under `binarize` a brightness; or an Rgb.
  std::int64_t value;
  bool is_colour;
  /// The value's label, which may exceed the class count and even kVoid.
  std::int64_t label;
  std::int64_t pixels;

  /// The value as text, such as "7" or "#804080".
  std::string text() const;
};

/// How the values in a dataset's mask files become labels, according to the options of the dataset
/// and of its LoadAnnotations.
class MaskCoding {
 public:
  /// `trained` lists the training set's classes, unless this dataset is the training set.
  MaskCoding(const Options& dataset, const Preset& preset, const std::vector<std::string>& trained);

  /// The mask's distinct values, sorted. Throws InputError for colours that have no label.
  std::vector<Level> levels(const StoredMask& mask) const;
  /// Throws InputError if the mask's values, which are `levels`, cannot serve as labels.
  void require_usable(const StoredMask& mask, const std::vector<Level>& levels) const;
  /// The mask's labels, [H, W] uint8. Throws what `levels` and `require_usable` throw.
  at::Tensor labels(const StoredMask& mask) const;

  /// Empty if the config gives no names. Then `class_count` is 0, unless the config gives a count.
  const std::vector<std::string>& class_names() const { return class_names_; }
  std::int64_t class_count() const { return class_count_; }

  /// The options of LoadAnnotations, or nothing if the pipeline loads no masks.
  const std::optional<LoadingOptions>& loading() const { return loading_; }
  const std::optional<std::int64_t>& binarize() const { return binarize_; }
  bool reduces_zero_label() const { return reduce_zero_label_; }
  std::int64_t ignore_index() const { return ignore_index_; }
  bool maps(std::int64_t value) const { return label_map_.contains(value); }

  /// Text for error messages: "Add `binarize: 128` to LoadAnnotations (a.yaml:14)", and "the
  /// dataset (a.yaml:9)".
  std::string advise_binarize(std::int64_t threshold) const;
  std::string dataset_place() const;

 private:
  void read_classes(const Options& metainfo, const Preset& preset,
                    const std::vector<std::string>& trained);
  /// Renumbers the labels to follow the training set's classes.
  void follow(const Options& metainfo, const std::vector<std::string>& trained);
  void read_palette(const Options& metainfo, const Preset& preset);
  void read_label_map(const Options& dataset, const Preset& preset);

  /// A level for each value up to `mask.most`, with no pixels if the value does not occur.
  std::vector<Level> tabulate(const StoredMask& mask) const;
  bool goes_by_colour(const StoredMask& mask) const;
  std::int64_t label_of(std::int64_t value) const;
  /// Converts a label from the preset's numbering to that of the classes in use.
  std::int64_t renumber(std::int64_t label) const;

  std::string where_;
  std::optional<LoadingOptions> loading_;
  std::optional<std::int64_t> binarize_;
  bool reduce_zero_label_;
  std::int64_t ignore_index_;
  std::vector<std::string> class_names_;
  std::int64_t class_count_ = 0;
  std::vector<std::int64_t> renumbering_;
  /// The training set's label for each of this dataset's, if they differ.
  std::vector<std::int64_t> trained_labels_;
  std::map<std::int64_t, std::int64_t> label_map_;
  std::map<Rgb, std::int64_t> colour_labels_;
};

/// The values as text, such as "0, 128, 255", cut short if there are many.
std::string list_levels(const std::vector<Level>& levels);

}  // namespace keel::segmentation
