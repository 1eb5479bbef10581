#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "runtime/import/python_checkpoint.h"
#include "runtime/model/model.h"

namespace keel {

/// Puts the tensors that accompany a file's weights, such as an optimizer's, through whatever
/// loading does to the weights: new names, other layouts, and class rows in another order. It does
/// so by loading them in the weights' place, which overwrites the model's own.
class TensorFitter {
 public:
  /// Throws InputError unless the file has all of the model's weights, in their shapes.
  TensorFitter(const PythonCheckpoint& file, const Model& model, const DataInfo& data, Log& log);

  /// The file's weights, under the model's names and on the host.
  const TensorMap& weights() const { return weights_; }
  /// The same, with `replacements`, which have the file's names, in the place of those weights.
  TensorMap fit(const TensorMap& replacements) const;
  /// For each of the model's floating-point tensors, the place in `file.order` that it comes from.
  std::map<std::string, std::size_t> sources() const;

 private:
  TensorMap load(const TensorMap& replacements, Log& log) const;

  const PythonCheckpoint& file_;
  TensorMap live_;
  WeightFitting fitting_;
  TensorMap weights_;
};

}  // namespace keel
