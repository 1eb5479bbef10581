#pragma once

#include <optional>

#include "runtime/checkpoint/store.h"
#include "runtime/dist/process_group.h"

namespace keel {

/// Gives every rank the checkpoint that rank `source` has read, or its lack of one, so that no disk
/// needs to be shared. All ranks must call it.
std::optional<LoadedCheckpoint> share_checkpoint(std::optional<LoadedCheckpoint> loaded, int source,
                                                 ProcessGroup& group);

}  // namespace keel
