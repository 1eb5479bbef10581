#pragma once

#include <optional>

#include "runtime/core/files.h"
#include "runtime/session/host.h"

namespace keel {

/// Scores the weights in a checkpoint or safetensors file on the config's test data, or on its
/// validation data if it has none. Returns nothing if a signal interrupted it.
std::optional<Scalars> test_weights(const Node& config, const fs::path& weights, const Host& host);

}  // namespace keel
