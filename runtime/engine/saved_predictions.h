// The predictions.jsonl of `trainer predict`, read back to be scored.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/data/dataset.h"

namespace keel {

/// The line for one sample of a dataset.
struct SavedPrediction {
  const Dataset* dataset;
  std::int64_t index;
  Json line;
  /// Where the files are that the line names.
  fs::path folder;
  /// The dataset's label for each name, so far.
  std::map<std::string, std::int64_t>* labels;

  /// The dataset's label for an entry that has `class` and `label`, or kAbsentClass.
  std::int64_t label_of(const Json& entry) const;
  /// A batch of that sample alone, without fields.
  Batch batch() const;
  /// Its `top` as [1, classes] scores, where the classes that it does not list have 0.
  at::Tensor ranking(std::int64_t classes) const;
  /// Throws InputError unless `top` lists the best `count` of that many classes.
  void require_ranks(std::int64_t count, std::int64_t classes) const;
  /// Its `detections`: boxes [1, K, values], scores and labels, but none of a class that the
  /// dataset lacks. Then their entries.
  std::pair<std::array<at::Tensor, 3>, std::vector<const Json*>> detections(
      std::int64_t values) const;
};

class SavedPredictions {
 public:
  /// The file that `path` stands for, if it is such a file or the folder of one.
  static std::optional<fs::path> file_at(const fs::path& path);

  explicit SavedPredictions(const fs::path& file);

  /// Calls `visit` for each sample. Throws InputError for a sample without a line, or a line that
  /// lacks what `visit` reads.
  void for_each(const Dataset& dataset,
                const std::function<void(const SavedPrediction&)>& visit) const;
  /// The lowest score of any detection in the file, if it has one.
  std::optional<double> lowest_score() const { return lowest_score_; }

 private:
  struct Line {
    fs::path input;
    std::string text;
    std::int64_t number;
  };
  const Line& line_of(const fs::path& sample) const;

  fs::path file_;
  /// By the name of the input, without its folders.
  std::multimap<fs::path, Line> lines_;
  std::optional<double> lowest_score_;
};

}  // namespace keel
