#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds TorchScriptBackbone: a network that was written in Python and saved with torch.jit.script.
void register_torchscript(Registry& registry);

}  // namespace keel
