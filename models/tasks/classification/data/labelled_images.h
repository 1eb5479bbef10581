#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/data/dataset.h"
#include "runtime/data/transform.h"

namespace keel::classification {

/// Images with one class each. A subclass finds its items, and this base does the rest: the options
/// that all share, the class names, `indices`, the checks on labels, and the pipeline.
class LabelledImages : public Dataset {
 public:
  std::int64_t size() const final { return std::ssize(items_); }
  Sample load(std::int64_t index, RandomKey key) const final;
  std::string name(std::int64_t index) const final { return item_name(items_[index]); }
  std::vector<std::int64_t> categories(std::int64_t index) const final {
    return {labels_[items_[index]]};
  }
  Classes classes() const override;
  std::vector<DataProblem> problems() const final { return problems_; }
  std::string why_blank(std::int64_t index, const Sample& sample) const final;
  void check_labels(std::int64_t class_count) const final;
  std::string file(std::int64_t index) const final { return item_file(items_[index]); }
  Measurements measure(std::int64_t index, const Sample& sample) const final;
  std::string picture(std::int64_t index, const Sample& sample) const final;

 protected:
  LabelledImages(const Options& options, const Context& context);

  /// `data_root`, and `data_prefix` joined to it.
  const fs::path& root() const { return root_; }
  const fs::path& prefix() const { return prefix_; }
  /// The class names that the config lists, or else the training set's, and where they came from.
  const std::vector<std::string>& class_names() const { return class_names_; }
  const std::string& class_names_source() const { return class_names_source_; }

  void report(DataProblem problem) { problems_.push_back(std::move(problem)); }
  /// Whether `split` or `test_mode` asks for the training split.
  static bool wants_training_split(const Options& options);

  /// Call this last in a subclass's constructor. `own_names` are the data's own class names. The
  /// config's list renames the classes, and the training set's list renumbers them.
  void set_items(const Options& options, std::vector<std::int64_t> labels,
                 std::vector<std::string> own_names);

  virtual std::string item_name(std::int64_t item) const = 0;
  virtual std::string item_file(std::int64_t /*item*/) const { return {}; }
  /// Where the item's label is written.
  virtual std::string label_source(std::int64_t item) const { return item_name(item); }
  /// Gives the sample its image, or the path of its image.
  virtual void fill(std::int64_t item, Sample& sample) const = 0;

 private:
  Pipeline pipeline_;
  fs::path root_;
  fs::path prefix_;
  std::vector<std::string> class_names_;
  std::string class_names_source_;
  bool has_own_list_ = false;
  std::vector<std::string> trained_names_;
  std::vector<DataProblem> problems_;
  std::vector<std::int64_t> labels_;
  std::vector<std::int64_t> items_;
};

}  // namespace keel::classification
