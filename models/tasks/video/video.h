#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MMAction2's components for action recognition.
void register_video(Registry& registry);

}  // namespace keel
