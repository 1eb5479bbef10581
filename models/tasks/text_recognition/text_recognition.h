#pragma once

#include "runtime/config/registry.h"

namespace keel {

/// Adds MMOCR's components for text recognition.
void register_text_recognition(Registry& registry);

}  // namespace keel
