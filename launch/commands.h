#pragma once

#include "launch/arguments.h"
#include "runtime/commands/inference.h"
#include "runtime/session/host.h"

namespace keel {

/// Carries out the command in this process, and returns the exit status.
int run_command(const Arguments& arguments, const Host& host);

/// `trainer`, with the tests that its flags ask for. Returns the signal that stopped it, or 0.
int train(Node config, const Arguments& arguments, const Host& host);

/// `trainer inspect`. Throws InputError, once all is printed, if a checkpoint is not sound.
void inspect(const fs::path& path);

/// `trainer init`.
void write_starter(const Arguments& arguments, const Host& host);

/// `trainer export`.
void export_model(const Arguments& arguments, const Host& host);
std::string onnx_file_for(const Arguments& arguments, const Host& host);
/// Throws InputError if `--out` exists, unless it is a file that `--force` may replace.
void require_free_name(const fs::path& out, bool replace);

/// `trainer predict`. It goes on past a bad input, and returns the exit status.
int predict(const Arguments& arguments, const Host& host);
/// The model that `--checkpoint` and `--config` name.
std::unique_ptr<Inference> open_inference(const Arguments& arguments,
                                          const std::vector<Override>& overrides,
                                          const Registry& registry, Log& log);

/// `trainer doctor`. `settings` may hold `work_dir` and `runtime.device`.
void doctor(const Node& settings, const Host& host);

}  // namespace keel
