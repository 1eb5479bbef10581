#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/data/dataset.h"
#include "runtime/model/review.h"
#include "runtime/model/task_parts.h"

namespace keel {

/// Options for how much of a prediction is shown.
struct Showing {
  /// Detections with a lower score are left out.
  double min_score = 0.3;
  /// A larger picture is shrunk.
  std::int64_t longest_side = 1600;
  /// If it is not empty, each class's own least score, in place of `min_score`.
  std::vector<double> thresholds{};

  double least_score(std::int64_t label) const {
    return thresholds.empty() ? min_score : thresholds.at(label);
  }
};

/// What a model's inputs and predictions mean to people: for `Predictor`, and for the report. This
/// base takes tensors, and describes predictions as lists of numbers.
///
/// A `prediction` holds one sample's row of each of `Predictions::fields`. Once it is prepared,
/// several threads call a task at once.
class Task {
 public:
  explicit Task(DataInfo data) : data_(std::move(data)) {}
  virtual ~Task() = default;

  /// Learns from the section of a validation set how inputs are read, and returns those `steps` of
  /// its pipeline that are to follow `open`.
  virtual std::vector<Options> prepare(const Options& /*dataset*/, std::vector<Options> steps) {
    return steps;
  }
  /// The types of step that only vary training samples, and are left out of a prediction.
  virtual std::vector<std::string_view> augmentations() const { return {}; }

  /// The inputs in a folder. The folder itself may be an input.
  virtual std::vector<std::string> find_inputs(const fs::path& folder) const { return {folder}; }
  /// Makes the sample of an input without annotations. `open` and `adopt` throw InputError.
  virtual Sample open(const fs::path& input) const;
  virtual Sample adopt(Fields input) const { return {"the input", std::move(input)}; }

  /// The prediction as a JSON object.
  virtual Json describe(const Fields& prediction, const Showing& showing) const;
  /// A PNG file, or nothing. `sample` has been through the pipeline.
  virtual std::string draw(const Sample& /*sample*/, const Fields& /*prediction*/,
                           const Showing& /*showing*/) const {
    return {};
  }
  /// A PNG file with the label of each pixel, or nothing.
  virtual std::string encode_labels(const Fields& /*prediction*/) const { return {}; }

  /// The class's name, or its number if the data gave it no name.
  std::string class_name(std::int64_t label) const;
  std::vector<std::string> class_names(std::int64_t count) const;

  // The rest is not public API.

  /// Adds one row of an evaluated batch to `review`. Returns how wrong its prediction is, from 0,
  /// or nothing if the task cannot tell.
  virtual std::optional<double> review(const Batch& /*batch*/, std::int64_t /*row*/,
                                       const Fields& /*prediction*/, Review& /*review*/) const {
    return std::nullopt;
  }
  /// Like `draw`, for the annotations of a dataset's sample.
  virtual std::string draw_labels(const Sample& /*sample*/, const Showing& /*showing*/) const {
    return {};
  }
  /// Whether `describe` follows `Showing::thresholds`.
  virtual bool takes_thresholds() const { return false; }
  /// What `adopt` does to an image besides the pipeline.
  virtual ImageIntake intake() const { return {}; }

  /// Null unless the model works on single frames, and `input` is a video.
  virtual std::unique_ptr<Movie> open_movie(const fs::path& /*input*/) const { return nullptr; }
  /// Null unless the predictions for tiles of an image can be joined.
  virtual const TileJoiner* tile_joiner() const { return nullptr; }
  /// Null unless the task has that format.
  virtual std::unique_ptr<ResultWriter> open_writer(const ResultRequest& /*request*/) const {
    return nullptr;
  }

 protected:
  const DataInfo& data() const { return data_; }

 private:
  DataInfo data_;
};

/// One sample's row of each field.
Fields row_of(const Fields& fields, std::int64_t row);

/// Nested lists in the shape of a tensor on the host.
Json tensor_to_json(const at::Tensor& tensor);
/// A number without the digits that a float does not have.
Json float_to_json(float value);

/// Takes the steps of those types out of a pipeline, and returns them.
std::vector<Options> remove_steps(std::vector<Options>& steps,
                                  const std::vector<std::string_view>& types);

}  // namespace keel
