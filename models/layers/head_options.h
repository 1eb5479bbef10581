// Options of heads that repeat what the data or the layer before has already settled.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/data/dataset.h"

namespace keel {

/// `num_classes`, which defaults to the data's.
std::int64_t read_class_count(const Options& head, const Classes& classes);

/// The channels that all of `maps` have, which the head's `key` may state.
std::int64_t read_shared_channels(const Options& head, std::string_view key,
                                  const std::vector<std::int64_t>& maps);

}  // namespace keel
