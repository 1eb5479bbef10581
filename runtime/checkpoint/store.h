#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/core/log.h"

namespace keel {

struct LoadedCheckpoint {
  fs::path folder;
  Checkpoint checkpoint;
};

/// A run's `checkpoints` folder. Whenever the process dies, every `step_*` folder in it is whole.
/// Whatever else a user keeps there is never deleted.
class CheckpointStore {
 public:
  explicit CheckpointStore(fs::path folder) : folder_(std::move(folder)) {}

  fs::path path_of(std::int64_t step) const;
  /// The saved steps, in ascending order.
  std::vector<std::int64_t> steps() const;

  /// Whether it has a checkpoint, under its step or as a copy of the link `last`.
  bool holds_a_run() const;
  /// Copying a run often turns a link into a folder. This renames such a folder after its step, and
  /// makes the link again. It adopts `last`, or `best` if there is nothing else.
  void adopt_copy(Log& log) const;

  /// Points `last` at the newest step, and each of `links` at its step if that is still there.
  void link(const Links& links, Log& log) const;
  /// Deletes all but the newest `keep` checkpoints, if `keep` is positive, and any that was saved
  /// only for being the best. A checkpoint saved at a halt may hold diverged weights, so it does
  /// not count towards `keep`. It never deletes the newest, a link's target, or a checkpoint that
  /// holds the user's files.
  void prune(std::int64_t keep, const Links& links) const;

  /// The newest checkpoint that reads back whole, with a warning for each one passed over. Returns
  /// nothing if there are no checkpoints, and throws InputError if there are some and none is
  /// sound.
  std::optional<LoadedCheckpoint> newest_sound(Log& log) const;
  /// Prepares to go on from `step`: moves later checkpoints into `set_aside/`, and deletes what
  /// an interrupted save left behind. If it moves any, it puts a copy of `companion` beside them.
  void rewind_to(std::int64_t step, const fs::path& companion, Log& log) const;

 private:
  /// A free place in `set_aside/`.
  fs::path aside(const fs::path& entry) const;
  void replace_link(const std::string& name, std::int64_t step, Log& log) const;

  fs::path folder_;
};

/// The checkpoint that a user means by `path`: the folder itself, a file in it, or the last one of
/// a work folder. Throws InputError if there is none.
fs::path locate_checkpoint(const fs::path& path);

/// Like `locate_checkpoint`, for a caller that uses the weights. If `path` is a work folder that
/// has a better checkpoint than its last, the log says so.
fs::path choose_checkpoint(const fs::path& path, Log& log);

}  // namespace keel
