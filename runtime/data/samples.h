// Datasets that a host program keeps in memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/data/dataset.h"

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

/// Not public API. Adds a type of dataset that is constructed from its options, its context and
/// `samples`.
template <class Kind>
void add_dataset_of(Registry& registry, std::string_view type, Samples samples) {
  if (!samples.get || samples.count < 1) {
    throw InputError("{}: its Samples need a `get`, and a `count` of at least 1", type);
  }
  registry.add<Dataset>(type, [samples = std::move(samples)](const Options& options,
                                                             const Dataset::Context& context) {
    return std::make_unique<Kind>(options, context, samples);
  });
}

}  // namespace keel
