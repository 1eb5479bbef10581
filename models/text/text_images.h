#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/text/record.h"
#include "runtime/core/files.h"
#include "runtime/data/dataset.h"
#include "runtime/data/transform.h"

namespace keel::text {

/// Images with text: pages with polygons, or words with labels. A subclass reads its format, and
/// this base does the rest: the options that all share, the checks on polygons, and the pipeline.
class TextImages : public Dataset {
 public:
  std::int64_t size() const final { return std::ssize(items_); }
  Sample load(std::int64_t index, RandomKey key) const final;
  std::string name(std::int64_t index) const final { return image(index).name; }
  std::vector<std::int64_t> categories(std::int64_t index) const final;
  std::any record(std::int64_t index) const final { return &image(index); }
  Classes classes() const final;
  void check_labels(std::int64_t /*class_count*/) const final {}

  std::vector<DataProblem> problems() const final { return problems_; }
  std::string annotation_checksum() const final;
  std::string why_blank(std::int64_t index, const Sample& sample) const final;
  std::string file(std::int64_t index) const override { return name(index); }
  Measurements measure(std::int64_t index, const Sample& sample) const final;
  std::string picture(std::int64_t index, const Sample& sample) const final;

 protected:
  TextImages(const Options& options, const Context& context);

  /// A path of the config, which is relative to `data_root`.
  fs::path under_root(const std::string& path) const { return root_ / expand_home(path); }
  fs::path annotation_file(const Options& options) const;
  /// Where `data_prefix.img_path` puts the images.
  const fs::path& image_folder() const { return image_folder_; }
  /// The path of an image that the annotations name, with either kind of slash.
  std::string locate(std::string_view name) const;

  /// Checks the image's polygons, and keeps the image unless `filter_cfg` drops it.
  void add_image(TextImage image);
  void report(DataProblem problem) { problems_.push_back(std::move(problem)); }
  /// Ends a subclass's constructor.
  void finish(const Options& options, const Context& context);

  /// Gives the sample its image, or the path of its image. `number` counts the images kept.
  virtual void fill(std::int64_t number, Sample& sample) const;

 private:
  const TextImage& image(std::int64_t index) const { return images_[items_[index]]; }
  /// Returns whether the polygon can be kept.
  bool examine(const TextImage& image, const Polygon& polygon, std::size_t number);

  Pipeline pipeline_;
  fs::path root_;
  fs::path image_folder_;
  bool drop_empty_ = false;
  std::int64_t least_side_ = 0;

  std::vector<TextImage> images_;
  std::vector<std::int64_t> items_;
  bool has_polygons_ = false;
  std::int64_t filtered_ = 0;
  std::vector<DataProblem> problems_;
};

}  // namespace keel::text
