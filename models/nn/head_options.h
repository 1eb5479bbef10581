// Options of heads that repeat what the data or the layer before has already settled.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/data/dataset.h"
#include "runtime/model/model.h"

namespace keel {

/// `num_classes`, which defaults to the data's.
std::int64_t read_class_count(const Options& head, const Classes& classes);

/// For a model that gives each sample one class: refuses to start training on samples that all have
/// the same one.
void require_several_classes(const Dataset& dataset, const DataCheck& check);

/// The channels that all of `maps` have, which the head's `key` may state.
std::int64_t read_shared_channels(const Options& head, std::string_view key,
                                  const std::vector<std::int64_t>& maps);

}  // namespace keel
