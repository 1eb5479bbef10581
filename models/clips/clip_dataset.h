#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "models/clips/clip.h"
#include "runtime/core/files.h"
#include "runtime/data/dataset.h"
#include "runtime/data/transform.h"

namespace keel::clips {

/// Videos with labels. A subclass lists and opens them, and this base does the rest.
class ClipDataset : public Dataset {
 public:
  std::int64_t size() const final { return std::ssize(items_); }
  Sample load(std::int64_t index, RandomKey key) const final;
  std::string name(std::int64_t index) const final { return clip(index).name; }
  std::vector<std::int64_t> categories(std::int64_t index) const final {
    return clip(index).labels;
  }
  std::any record(std::int64_t index) const final { return &clip(index); }
  std::int64_t bulk(std::int64_t index) const final { return clip(index).frames; }
  Classes classes() const final { return classes_; }
  void check_labels(std::int64_t class_count) const final;

  std::vector<DataProblem> problems() const final { return problems_; }
  std::string annotation_checksum() const final;
  std::string why_blank(std::int64_t index, const Sample& sample) const final;
  void verify(std::int64_t index) const final;
  std::string file(std::int64_t index) const final { return file_of(items_[index]); }
  Measurements measure(std::int64_t index, const Sample& sample) const final;
  std::string picture(std::int64_t index, const Sample& sample) const final;

 protected:
  ClipDataset(const Options& options, const Context& context);

  /// A path of the config, which is relative to `data_root`.
  fs::path under_root(const std::string& path) const { return root_ / expand_home(path); }
  void report(DataProblem problem) { problems_.push_back(std::move(problem)); }
  /// Ends a subclass's constructor. The labels are renumbered by name if the training set has
  /// fixed the classes. Without any names, the classes are numbered up to the highest label.
  void set_clips(const Options& options, const Context& context, std::vector<Clip> clips,
                 std::vector<std::string> class_names);
  const Clip& listed(std::int64_t number) const { return clips_[number]; }

  /// Opens the clip with that number in the list. It may add fields, such as keypoints, to
  /// `sample`.
  virtual std::unique_ptr<FrameSource> open(std::int64_t number, Sample& sample) const = 0;
  virtual std::string file_of(std::int64_t /*number*/) const { return {}; }

 private:
  const Clip& clip(std::int64_t index) const { return clips_[items_[index]]; }

  Pipeline pipeline_;
  fs::path root_;
  std::vector<Clip> clips_;
  std::vector<std::int64_t> items_;
  Classes classes_;
  std::vector<DataProblem> problems_;
};

}  // namespace keel::clips
