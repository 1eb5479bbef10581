#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/core/state.h"
#include "runtime/import/tensor_fitter.h"

namespace keel {

struct ImportedOptimizer {
  /// As `Optimizer::save` gives it.
  State state;
  /// The learning rate of each trained parameter that the file has one for, by the model's names.
  std::map<std::string, double> rates{};
  /// What could not be carried over, each as a phrase for the log.
  std::vector<std::string> losses{};
};

/// The state of the file's optimizer. `fresh` is the state that the config's optimizer starts with,
/// and `step` is the run's. Throws InputError if the two cannot be matched for certain.
ImportedOptimizer import_optimizer(const PythonCheckpoint& file, const TensorFitter& fitter,
                                   const Model& model, const State& fresh, std::int64_t step);

}  // namespace keel
