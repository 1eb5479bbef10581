#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds the transforms that video and sign recognition share. The first calls the second.
void register_clip_transforms(Registry& registry);
void register_frame_sampling(Registry& registry);

}  // namespace keel
