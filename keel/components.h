// For writing one's own components. These names, with their members, are public:
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "keel/version.h"
#include "runtime/config/registry.h"  // Registry, Options, Bounds
#include "runtime/core/error.h"       // Error and its five kinds, Fault
#include "runtime/data/dataset.h"     // Dataset, Sample, Batch, Fields, Classes, DataInfo
#include "runtime/data/transform.h"   // Transform, Pipeline, Random, RandomKey
#include "runtime/engine/hook.h"      // Hook, StepReport, Scalars, Checkpoint, State; part of Run
#include "runtime/engine/metric.h"    // Metric, ProcessGroup, Placement, Table
#include "runtime/model/model.h"      // Model, Layer, Predictions, Task; part of ForwardContext

namespace keel {

/// Samples that the host program has in memory, or makes when asked.
struct Samples {
  std::int64_t count = 0;
  /// Loader threads call it concurrently. It must give the same sample each time, and may throw
  /// InputError for a bad one. Keel does not write into its tensors.
  std::function<Fields(std::int64_t index)> get{};
  std::vector<std::string> class_names{};

  /// Sample i is row i of every field.
  static Samples from_rows(Fields fields, std::vector<std::string> class_names = {});
};

/// Adds a type of dataset, which takes a `pipeline`. If its samples have a class, that is the field
/// `gt_label`, one int64, and all are checked before the first step.
void add_samples(Registry& registry, std::string_view type, Samples samples);

/// For `Model::collate`: each field of the samples, stacked. Throws InputError if their shapes
/// differ.
Fields stack_fields(std::span<const Sample> samples);

}  // namespace keel

/// Starts the function that `trainer --plugin` calls:
///
///     KEEL_PLUGIN(registry) { registry.add<keel::Hook, MyHook>("MyHook"); }
#define KEEL_PLUGIN(name)                                                         \
  extern "C" [[gnu::visibility("default")]] const char* keel_plugin_built_for() { \
    return KEEL_BUILD_NAME;                                                       \
  }                                                                               \
  extern "C" [[gnu::visibility("default")]] void keel_plugin_register(keel::Registry&(name))
