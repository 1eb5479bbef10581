#pragma once

#include <optional>

#include "runtime/engine/host.h"
#include "runtime/engine/run_record.h"
#include "runtime/engine/work_folder.h"

namespace keel {

struct ResumeRequest {
  bool enabled = false;
  /// Empty for the newest sound checkpoint in the work folder.
  fs::path path{};
  /// Goes on although the config or the data changed in a way that alters the training.
  bool allow_changes = false;
  /// A launcher has started the job again, so whatever the work folder holds is this run's own.
  bool restarted = false;
};

/// The checkpoint to go on from, or nothing for a fresh start. It is an InputError to start afresh,
/// or from another run's checkpoint, in a folder that holds a run. All ranks must call it.
std::optional<LoadedCheckpoint> find_start(const WorkFolder& folder, const ResumeRequest& request,
                                           const Host& host);

/// Logs how `config` differs from the checkpoint's. Throws InputError if that alters the training,
/// unless it is allowed.
void review_config_changes(const LoadedCheckpoint& saved, const Node& config, bool allow, Log& log);

/// The same for the training data. It also warns if the run will not repeat bit for bit.
void review_run_changes(const RunRecord& before, const RunRecord& now, bool allow, Log& log);

}  // namespace keel
