#pragma once

#include <optional>

#include "runtime/import/python_checkpoint.h"
#include "runtime/session/host.h"
#include "runtime/session/run_record.h"
#include "runtime/session/work_folder.h"

namespace keel {

struct ResumeRequest {
  bool enabled = false;
  /// The checkpoint to resume from. It may be Python's, or a work folder. Empty for the newest
  /// sound checkpoint in the run's own work folder.
  fs::path path{};
  /// Goes on although the config or the data changed in a way that alters the training.
  bool allow_changes = false;
  /// A launcher has started the job again, so whatever the work folder holds is this run's own.
  bool restarted = false;
  /// The config's `load_from`, if the request comes from the config's `resume`. As in MMEngine, the
  /// run then resumes from `load_from`, until the work folder holds the run's own continuation.
  std::string load_from{};
};

/// What a run goes on from. A fresh start has neither.
struct StartingPoint {
  std::optional<LoadedCheckpoint> checkpoint{};
  /// Only the leader has more of it than its path, its checksum and its seed.
  std::optional<PythonCheckpoint> python{};
};

/// It is an InputError to start afresh, or from another run's checkpoint, in a folder that holds a
/// run. All ranks must call it.
StartingPoint find_start(const WorkFolder& folder, ResumeRequest request, const Host& host);

/// Logs how `config` differs from `before`, the config of the checkpoint in `folder`. Throws
/// InputError if that alters the training, unless it is allowed.
void review_config_changes(const Node& before, const Node& config, const fs::path& folder,
                           bool allow, Log& log);

/// Whether the two configs may give other learning rates.
bool changes_schedule(const Node& before, const Node& config);

/// Throws InputError if the run would be shorter than `before` says, or keep fewer checkpoints, and
/// no override asks for that. The usual cause is an override that was given before and is now
/// forgotten.
void refuse_forgotten_settings(const Node& before, const Node& config);

/// Throws InputError if the checkpoint lies past the run's end.
void require_steps_left(const LoadedCheckpoint& start, std::int64_t max_steps);

/// Like `review_config_changes`, for the training data. It also warns if the run will not repeat
/// bit for bit.
void review_run_changes(const RunRecord& before, const RunRecord& now, bool allow, Log& log);

}  // namespace keel
