// For writing one's own components. These names, with their members, are public:
#pragma once

#include "keel/version.h"
#include "runtime/config/registry.h"  // Registry, Options, Bounds
#include "runtime/core/error.h"       // Error and its five kinds, Fault
#include "runtime/data/dataset.h"     // Dataset, Sample, Batch, Fields, Classes, DataInfo
#include "runtime/data/samples.h"     // Samples
#include "runtime/data/transform.h"   // Transform, Pipeline, Partners, Random, RandomKey
#include "runtime/engine/hook.h"  // Hook, Switch, StepReport, Scalars, Checkpoint, State; part of Run
#include "runtime/engine/metric.h"  // Metric, ProcessGroup, Placement, Table
#include "runtime/model/model.h"  // Model, Layer, BatchDraw, Predictions, Task; part of ForwardContext

namespace keel {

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
