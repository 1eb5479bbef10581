#pragma once

#include "keel/components.h"

namespace keel {

/// Adds a type of dataset that is constructed from its options, its context and `samples`.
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
