#pragma once

#include "runtime/config/registry.h"
#include "runtime/core/files.h"

namespace keel {

/// Loads a shared library that has KEEL_PLUGIN, for the life of the process, and lets it add its
/// components. Throws InputError.
void load_plugin(const fs::path& library, Registry& registry);

}  // namespace keel
