// A config in MMEngine's lazy-import style names a class by the module that it imports it from, as
// in "mmdet.models.dense_heads.RetinaHead". So does the dump of such a config.
#pragma once

#include <string_view>

#include "runtime/config/node.h"

namespace keel {

/// Whether the key's value may be a class, as those of `type` and `ema_type` may.
bool takes_a_class(std::string_view key);

/// Gives the classes of PyTorch and OpenMMLab the names by which other configs know them, such as
/// "mmdet.RetinaHead" and "BN". Any other class keeps its full name, so no namesake answers to it.
void name_imported_types(Node& node);

}  // namespace keel
