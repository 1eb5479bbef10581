#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/core/log.h"

namespace keel {

/// Link names, such as "best", and the steps that they point to.
using Links = std::map<std::string, std::int64_t>;

struct LoadedCheckpoint {
  fs::path folder;
  Checkpoint checkpoint;
};

/// A run's `checkpoints` folder. Whenever the process dies, every `step_*` folder in it is whole.
class CheckpointStore {
 public:
  explicit CheckpointStore(fs::path folder) : folder_(std::move(folder)) {}

  fs::path path_of(std::int64_t step) const;
  /// In ascending order.
  std::vector<std::int64_t> steps() const;

  /// Points `last` at the newest step, and each of `links` at its step if that is still there.
  void link(const Links& links) const;
  /// Deletes all but the newest `keep`, if that is positive, and any that was saved only for being
  /// the best. The newest and the linked ones always stay.
  void prune(std::int64_t keep, const Links& links) const;

  /// The newest that reads back whole, with a warning for each one passed over. Nothing if there
  /// are none at all; an InputError if there are some and none is sound.
  std::optional<LoadedCheckpoint> newest_sound(Log& log) const;
  /// Prepares to go on from `step`: moves later checkpoints into `set_aside/`, and deletes what
  /// an interrupted save left behind.
  void rewind_to(std::int64_t step, Log& log) const;

 private:
  bool was_saved_as_best(std::int64_t step) const;

  fs::path folder_;
};

/// The checkpoint that a user means by `path`: the folder itself, a file in it, or the last one of
/// a work folder. Throws InputError if there is none.
fs::path locate_checkpoint(const fs::path& path);

}  // namespace keel
