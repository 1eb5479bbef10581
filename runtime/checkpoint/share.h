#pragma once

#include <optional>

#include "runtime/checkpoint/store.h"
#include "runtime/dist/process_group.h"

namespace keel {

/// Gives every rank the checkpoint that rank `source` has read, or nothing if it has none, so that
/// the ranks need no shared disk. All ranks must call it.
std::optional<LoadedCheckpoint> share_checkpoint(std::optional<LoadedCheckpoint> loaded, int source,
                                                 ProcessGroup& group);

}  // namespace keel
