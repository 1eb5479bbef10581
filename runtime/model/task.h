#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/data/dataset.h"

namespace keel {

/// How often each annotated class was taken for each predicted one.
using Confusions = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;
/// In place of either class, for an object that was missed or made up.
inline constexpr std::int64_t kNoClass = -1;

/// Options for how much of a prediction is shown.
struct Showing {
  /// Detections with a lower score are left out.
  double min_score = 0.3;
  /// A larger picture is shrunk.
  std::int64_t longest_side = 1600;
};

/// What a model's inputs and predictions mean to people: for `Predictor`, and for the report. This
/// base takes tensors, and describes predictions as lists of numbers.
///
/// A `prediction` holds one sample's row of each of `Predictions::fields`.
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
  /// Adds an evaluated batch to `confusions`.
  virtual void count(const Batch& /*batch*/, const Fields& /*predictions*/,
                     Confusions& /*confusions*/) const {}

  /// The class's name, or its number if the data gave it no name.
  std::string class_name(std::int64_t label) const;

 protected:
  const DataInfo& data() const { return data_; }

 private:
  DataInfo data_;
};

/// One sample's row of each field.
Fields row_of(const Fields& fields, std::int64_t row);

/// Nested lists in the shape of a tensor on the host.
Json tensor_to_json(const at::Tensor& tensor);

/// Takes the steps of those types out of a pipeline, and returns them.
std::vector<Options> remove_steps(std::vector<Options>& steps,
                                  const std::vector<std::string_view>& types);

}  // namespace keel
