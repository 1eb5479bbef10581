#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "runtime/data/dataset.h"

namespace keel {

/// What loading every sample of a dataset showed. It does not depend on the number of threads.
struct Survey {
  struct ClassCount {
    std::int64_t samples = 0;
    std::int64_t labels = 0;
  };
  struct Picture {
    std::string sample;
    std::string png;
  };

  /// A file that a wrapper repeats is loaded and counted once.
  std::int64_t samples = 0;
  /// Each class's counts, by label.
  std::vector<ClassCount> classes{};
  /// Where labels are stored as pictures: by the value in the file, and what becomes of it. Bad
  /// samples count too, as far as they can be read.
  std::map<std::pair<std::int64_t, std::string>, ClassCount> values{};
  /// Each list is sorted.
  Measurements sizes{};
  /// `bad` samples fail to load. For `rejected` samples, the pipeline rejected every draw.
  std::vector<BadSample> bad{};
  std::vector<BadSample> rejected{};
  /// Pictures of samples from all over the dataset.
  std::vector<Picture> pictures{};

  /// Adds one sample's to `values`.
  void count_values(const std::vector<ValueCount>& counts);
};

inline constexpr std::int64_t kSurveyPictures = 8;

/// `Survey::classes`, without loading a sample.
std::vector<Survey::ClassCount> count_classes(const Dataset& dataset);

/// Does to a loaded sample what a run would do next. It may throw what a transform may.
using SampleUser = std::function<void(Sample&)>;

/// Shows its progress as the log's status line.
Survey survey_dataset(const Dataset& dataset, int threads, Log& log, const SampleUser& use = {});

}  // namespace keel
