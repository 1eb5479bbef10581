#pragma once

#include <vector>

#include "runtime/config/overrides.h"
#include "runtime/core/files.h"
#include "runtime/session/host.h"

namespace keel {

/// Runs an incident's micro-batch again from the weights and batch that it saved, with `overrides`
/// applied to its config, and logs what happens. Throws NumericalError if the fault recurs.
void replay_incident(const fs::path& incident, const std::vector<Override>& overrides,
                     const Host& host);

}  // namespace keel
