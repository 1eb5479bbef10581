#pragma once

#include <string>

#include "runtime/config/registry.h"

namespace keel {

/// Whether training with this config validates.
bool has_validation(const Options& config);

/// These functions refuse a config whose run would need components that `registry` lacks, and list
/// them all. Sections that the run does not use are not checked.
void require_training_components(const Node& config, const Registry& registry);
/// `name` is "val" or "test".
void require_testing_components(const Node& config, const std::string& name,
                                const Registry& registry);

}  // namespace keel
