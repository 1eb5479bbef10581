#pragma once

#include "launch/arguments.h"
#include "runtime/session/host.h"

namespace keel {

/// Carries out the command in this process, and returns the exit status.
int run_command(const Arguments& arguments, const Host& host);

/// `trainer`, with the tests that its flags ask for. Returns the signal that stopped it, or 0.
int train(Node config, const Arguments& arguments, const Host& host);

/// `trainer inspect`. Throws InputError, once all is printed, if a checkpoint is not sound.
void inspect(const fs::path& path);

/// `trainer export`. Without `--force`, an `--out` that exists is an InputError.
void export_weights(const Arguments& arguments, const Host& host);

/// `trainer predict`. It goes on past a bad input, and returns the exit status.
int predict(const Arguments& arguments, const Registry& registry);

/// `trainer doctor`. `settings` may hold `work_dir` and `runtime.device`.
void doctor(const Node& settings, const Host& host);

}  // namespace keel
