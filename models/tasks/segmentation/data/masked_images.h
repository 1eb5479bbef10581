#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/tasks/segmentation/data/mask_coding.h"
#include "runtime/data/dataset.h"
#include "runtime/data/transform.h"

namespace keel::segmentation {

class MaskedImages;

/// The `Sample::record` of an image with a mask. The dataset must outlive it.
struct MaskRecord {
  const MaskedImages* dataset;
  std::int64_t item;

  /// What messages call the mask: usually its file.
  std::string name() const;
  const MaskCoding& coding() const;
  /// Throws an InputError that names the mask if it cannot be read.
  StoredMask read() const;
  /// These two throw an InputError that names the mask if the coding cannot use it.
  std::vector<Level> usable_levels(const StoredMask& mask) const;
  at::Tensor labels(const StoredMask& mask) const;
  /// Throws what LoadAnnotations would if the image has another size. It decodes the image only if
  /// its header suggests so.
  void require_size_of_image(const StoredMask& mask) const;
};

/// Throws InputError if the sample is not from a segmentation dataset.
MaskRecord mask_record(const std::any& record);

/// Images with a mask each. A subclass finds them, and this base does the rest: the options that
/// all share, `indices`, the pipeline, and what `trainer check` shows.
class MaskedImages : public Dataset {
 public:
  std::int64_t size() const final { return std::ssize(items_); }
  Sample load(std::int64_t index, RandomKey key) const final {
    return load_item(items_[index], key);
  }
  std::string name(std::int64_t index) const final { return image_name(items_[index]); }
  std::any record(std::int64_t index) const final { return MaskRecord{this, items_[index]}; }
  Classes classes() const final { return {coding_.class_names(), coding_.class_count()}; }

  /// Only decoding tells a mask's labels, and `check_masks` does that.
  std::vector<std::int64_t> categories(std::int64_t /*index*/) const final { return {}; }
  void check_labels(std::int64_t /*class_count*/) const final {}

  std::string file(std::int64_t index) const final { return image_file(items_[index]); }
  Measurements measure(std::int64_t index, const Sample& sample) const final;
  std::string picture(std::int64_t index, const Sample& sample) const final;
  std::string why_blank(std::int64_t index, const Sample& sample) const final;
  std::vector<ValueCount> count_values(std::int64_t index) const final;

 protected:
  MaskedImages(const Options& options, const Context& context, const Preset& preset);

  bool loads_masks() const { return coding_.loading().has_value(); }
  /// Call this last in a subclass's constructor. Items are numbered from 0.
  void set_items(const Options& options, std::int64_t count);

  virtual std::string image_name(std::int64_t item) const = 0;
  /// The image's path, or empty if the image is in memory.
  virtual std::string image_file(std::int64_t /*item*/) const { return {}; }
  virtual std::string mask_name(std::int64_t item) const = 0;
  /// Gives the sample its image, or the path of its image.
  virtual void fill(std::int64_t item, Sample& sample) const = 0;
  virtual StoredMask read_mask(std::int64_t item) const = 0;

 private:
  friend MaskRecord;
  Sample load_item(std::int64_t item, RandomKey key) const;
  std::string meaning_of(std::int64_t label) const;

  Pipeline pipeline_;
  MaskCoding coding_;
  std::vector<std::int64_t> items_;
};

}  // namespace keel::segmentation
