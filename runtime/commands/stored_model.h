#pragma once

#include <memory>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/model/model.h"
#include "runtime/weights/weights.h"

namespace keel {

/// A config's model with the weights of a file, which says little about the data they are for.
struct StoredModel {
  /// If the config's dataset is on this machine, it settles the classes and the shapes of a sample,
  /// as it does for a test. Otherwise the file and the config do. Throws InputError unless the file
  /// has all of the model's weights.
  StoredModel(const Options& config, Weights file, const WeightSource& source,
              const Registry& registry, const Compute& compute, Log& log);

  DataInfo data;
  std::unique_ptr<Model> model;
  /// Whether the names of the classes are known to be in the order of the outputs.
  bool has_true_order;
};

/// Throws InputError for a file or URL of weights, which comes without a config.
void require_own_config(const fs::path& checkpoint);
/// The config in a checkpoint's folder, without the settings that tied it to the machine that it
/// was trained on.
Node portable_config(const Checkpoint& checkpoint, const fs::path& folder);

/// The key of the data loader whose pipeline new inputs go through.
const char* evaluated_loader_key(const Options& config);

/// Within any wrappers, the first dataset with a pipeline, in the scope that building it would set.
Options dataset_with_pipeline(const Options& dataset, const Registry& registry);

}  // namespace keel
