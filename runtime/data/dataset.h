#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"
#include "runtime/core/classes.h"
#include "runtime/core/json.h"
#include "runtime/core/log.h"
#include "runtime/data/sample.h"

namespace keel {

/// A flaw in the annotations that a dataset worked round.
struct DataProblem {
  /// The file that it concerns, such as the image of a box.
  std::string file;
  /// The same words for all problems of this kind, which are counted together: "box of zero size,
  /// dropped".
  std::string kind;
  /// What sets this one apart, if anything: "annotation 17: [4, 4, 4, 9]".
  std::string detail{};
};

/// Sizes by what they measure, such as "image width".
using Measurements = Named<std::vector<double>>;

/// How much of one sample's annotation has one value, such as the pixels of a mask that are 3.
struct ValueCount {
  std::int64_t value;
  /// What the value stands for in training: "road", "ignored".
  std::string meaning;
  std::int64_t count;
};

/// Samples by index. It is immutable, and loader threads call it concurrently.
class Dataset {
 public:
  static constexpr std::string_view kKind = "dataset";
  struct Context {
    const Registry& registry;
    Log& log;
    /// The names that labels must be numbered by, if the training set has already fixed them.
    std::vector<std::string> class_names{};
    /// The options of a wrapper whose `pipeline` stands in for this dataset's.
    std::optional<Options> pipeline_owner{};
  };

  virtual ~Dataset() = default;

  virtual std::int64_t size() const = 0;
  /// The sample after its pipeline. Throws InputError if this sample is bad.
  virtual Sample load(std::int64_t index, RandomKey key) const = 0;

  /// The sample before its pipeline, for transforms that mix samples and for a switch of pipeline.
  /// This base throws InputError.
  virtual Sample open_sample(std::int64_t index, RandomKey key) const;
  /// `name` and `categories` read only annotations, and decode nothing.
  virtual std::string name(std::int64_t index) const = 0;
  virtual std::vector<std::int64_t> categories(std::int64_t index) const = 0;

  /// The `Sample::record` that `load` gives, without decoding anything.
  virtual std::any record(std::int64_t /*index*/) const { return {}; }

  /// The datasets that it joins end to end, or else itself.
  virtual std::vector<const Dataset*> parts() const { return {this}; }

  virtual Classes classes() const = 0;
  /// Throws InputError, naming the place, for a label that a model of `class_count` classes lacks.
  virtual void check_labels(std::int64_t class_count) const = 0;

  /// A checksum of what its annotations say beyond `categories`, such as boxes or texts. A resumed
  /// run compares it with the one that it started with.
  virtual std::string annotation_checksum() const { return {}; }

  /// Why nothing can be learnt from the sample that `load(index)` gave, such as "is black". Empty
  /// if the sample is not blank. A dataset is refused if every sample that is tried is blank.
  virtual std::string why_blank(std::int64_t /*index*/, const Sample& /*sample*/) const {
    return {};
  }

  /// For `trainer check`: throws InputError if `load` would fail under some other key, as it would
  /// for a frame of a video that is damaged.
  virtual void verify(std::int64_t /*index*/) const {}

  /// The problems found while the annotations were read. The caller reports them, not the dataset.
  virtual std::vector<DataProblem> problems() const { return {}; }
  /// For AspectRatioBatchSampler: 0 if the image is taller than wide, and otherwise 1. Nothing if
  /// the annotations do not say.
  virtual std::optional<int> aspect_group(std::int64_t /*index*/) const { return std::nullopt; }
  /// For the memory guard: a size that makes a sample costly however it is resized, such as its
  /// count of frames. 0 if there is none.
  virtual std::int64_t bulk(std::int64_t /*index*/) const { return 0; }
  /// The file that `load` starts from, or nothing if the sample is in memory.
  virtual std::string file(std::int64_t /*index*/) const { return {}; }

  /// For `trainer check`, given the sample that `load(index)` gave: `measure` returns its sizes
  /// before augmentation, and `picture` a PNG file that shows it as the model gets it.
  virtual Measurements measure(std::int64_t /*index*/, const Sample& /*sample*/) const {
    return {};
  }
  virtual std::string picture(std::int64_t /*index*/, const Sample& /*sample*/) const { return {}; }
  /// For the histogram of `trainer check`, where labels are stored as a picture: the values in the
  /// sample's file.
  virtual std::vector<ValueCount> count_values(std::int64_t /*index*/) const { return {}; }
};

/// What a model may infer its sizes from. Checkpoints keep it, so models rebuild without data.
struct DataInfo {
  Classes classes{};
  /// The shape of each field of one sample.
  std::map<std::string, std::vector<std::int64_t>> shapes{};

  Json to_json() const;
  static DataInfo from_json(const Json& json);
};

/// Runs a sample through the pipeline, which also shows early whether the pipeline works.
DataInfo describe_data(const Dataset& dataset);

/// Up to eight samples from all over the dataset. Bad samples are left to the checks that name
/// them.
std::vector<Sample> some_good_samples(const Dataset& dataset);

/// Loads up to 64 samples from all over the dataset, until one has no flaw. `flaw_of` describes a
/// sample's flaw, or returns an empty text if it has none, or nothing if it cannot tell. Throws
/// InputError, which starts with `key`, if some have a flaw and none is without.
using FlawFinder = std::function<std::optional<std::string>(std::int64_t index, const Sample&)>;
void require_a_sound_sample(std::string_view key, const Dataset& dataset,
                            const FlawFinder& flaw_of);

/// Builds the dataset that `options` describe. Throws InputError if it does not follow the
/// context's numbering of classes.
std::unique_ptr<Dataset> build_dataset(const Options& options, const Dataset::Context& context);

}  // namespace keel
