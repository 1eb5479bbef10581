#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/tasks/detection/data/record.h"
#include "runtime/core/files.h"
#include "runtime/data/dataset.h"
#include "runtime/data/transform.h"

namespace keel::detection {

/// Images with boxes. A subclass reads its format, and this base does the rest: the options that
/// all share, the checks on boxes and sizes, `filter_cfg`, `indices` and the pipeline.
class AnnotatedImages : public Dataset {
 public:
  std::int64_t size() const final { return std::ssize(items_); }
  Sample open_sample(std::int64_t index, RandomKey key) const final;
  Sample load(std::int64_t index, RandomKey key) const final;
  std::string name(std::int64_t index) const final { return image(index).name; }
  std::vector<std::int64_t> categories(std::int64_t index) const final;
  std::any record(std::int64_t index) const final { return &image(index); }
  Classes classes() const override { return {class_names_, std::ssize(class_names_)}; }
  std::string annotation_checksum() const final;
  std::string why_blank(std::int64_t index, const Sample& sample) const final;
  void check_labels(std::int64_t class_count) const final;

  std::vector<DataProblem> problems() const final { return problems_; }
  std::optional<int> aspect_group(std::int64_t index) const final;
  std::string file(std::int64_t index) const override { return name(index); }
  Measurements measure(std::int64_t index, const Sample& sample) const final;
  std::string picture(std::int64_t index, const Sample& sample) const final;

 protected:
  /// What becomes of a box that nothing can be learnt from.
  enum class Unusable : std::uint8_t { dropped, scored };

  AnnotatedImages(const Options& options, const Context& context);

  bool test_mode() const { return test_mode_; }
  /// Whether the pipeline loads masks. A subclass reads none otherwise.
  bool wants_masks() const { return wants_masks_; }
  /// A path of the config, which is relative to `data_root`.
  fs::path under_root(const std::string& path) const { return root_ / expand_home(path); }
  /// `data_prefix`, given as a path or as a mapping with that key, under `data_root`.
  fs::path read_prefix(const Options& options, std::string_view key) const;

  /// Call this before adding images. `source` is what messages call the annotations. Without `ids`,
  /// a class's id is its label.
  void set_classes(std::string source, std::vector<std::string> names,
                   std::vector<std::optional<Id>> ids = {});
  /// Takes the image's size from its file if the annotations have none.
  void complete_size(ImageRecord& image);
  /// Gives the image an object, unless its box is flawed. `place` says where it is written. A
  /// flawed mask is left out, which makes the object an ignored one.
  void add_box(ImageRecord& image, Instance instance, const std::function<std::string()>& place,
               Unusable unusable = Unusable::dropped);
  void report(DataProblem problem) { problems_.push_back(std::move(problem)); }
  /// Adds the image, unless `filter_cfg` leaves it out.
  void add_image(ImageRecord image, bool has_objects);
  /// Call this last in a subclass's constructor.
  void finish(const Options& options, const Context& context);

  /// Gives the sample its image, or the path of its image.
  virtual void fill(const ImageRecord& image, Sample& sample) const;

 private:
  const ImageRecord& image(std::int64_t index) const { return images_[items_[index]]; }

  void check_mask(const ImageRecord& image, Instance& instance,
                  const std::function<std::string()>& place);

  Pipeline pipeline_;
  bool wants_masks_;
  fs::path root_;
  bool test_mode_;
  bool drop_empty_;
  std::int64_t least_side_;

  std::string source_;
  std::vector<std::string> class_names_;
  std::vector<std::optional<Id>> category_ids_;
  std::vector<ImageRecord> images_;
  std::vector<std::int64_t> items_;
  /// Counts of all boxes, and of those that are flawed or lie mostly outside their images.
  std::int64_t boxes_ = 0;
  std::int64_t misplaced_boxes_ = 0;
  std::string first_misplaced_;
  /// The objects whose masks are missing or flawed.
  std::int64_t unmasked_ = 0;
  std::string first_unmasked_;
  std::int64_t empty_images_ = 0;
  std::int64_t small_images_ = 0;
  std::vector<DataProblem> problems_;
};

}  // namespace keel::detection
