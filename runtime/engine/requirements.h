#pragma once

#include <string>

#include "runtime/config/registry.h"

namespace keel {

/// Whether training with this config validates.
bool has_validation(const Options& config);

/// Each refuses a config whose run would need components that `registry` lacks, and lists them all.
/// Sections that the run does not use may name what they like.
void require_training_components(const Node& config, const Registry& registry);
/// `name` is "val" or "test".
void require_testing_components(const Node& config, const std::string& name,
                                const Registry& registry);

}  // namespace keel
