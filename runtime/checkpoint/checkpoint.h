#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/core/files.h"
#include "runtime/core/state.h"

namespace keel {

/// Link names, such as "best", and the steps that they point to.
using Links = std::map<std::string, std::int64_t>;

/// Everything that a run needs to continue. docs/checkpoints.md describes its folder.
struct Checkpoint {
  static constexpr int kFormatVersion = 1;
  /// The part whose tensors are the weights to evaluate and deploy.
  static constexpr const char* kModel = "model";
  /// A key in the model part's values: the names of the model's outputs, where they are not the
  /// data's classes.
  static constexpr const char* kOutputNames = "output_names";
  /// The reasons for saving that do not count against `max_keep_ckpts`.
  static constexpr const char* kSavedAsBest = "best";
  static constexpr const char* kSavedAtHalt = "halt";

  std::int64_t step = 0;
  std::int64_t epoch = 0;
  /// Why it was saved: "interval", "best", "end" and so on.
  std::string reason{};
  /// The resolved config, as YAML.
  std::string config{};
  std::map<std::string, State> parts{};

  /// Throws InputError if the part is absent, or newer than `version`.
  const State& part(const std::string& name, int version = 1) const;
};

/// A checkpoint written by a later release, which is never mistaken for a damaged one.
class NewerFormatError : public InputError {
 public:
  using InputError::InputError;
};

/// Replaces the checkpoint's tensors by copies on the host, so that training can go on while it is
/// written.
void snapshot_tensors(Checkpoint& checkpoint);

/// The suffix of a folder that is being written or deleted.
inline constexpr const char* kPartialSuffix = ".partial";

/// Writes a new folder under another name, syncs it and renames it. Throws ResourceError, and then
/// leaves nothing behind.
void write_checkpoint(const Checkpoint& checkpoint, const fs::path& folder);

/// Reads and verifies a folder. With `only_part`, it leaves out the other parts' tensors. Throws
/// InputError naming the file at fault.
Checkpoint read_checkpoint(const fs::path& folder, const std::string& only_part = {});

/// Reads and verifies only the folder's manifest.
Json read_manifest(const fs::path& folder);

}  // namespace keel
