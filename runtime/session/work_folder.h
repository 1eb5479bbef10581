#pragma once

#include <optional>

#include "runtime/checkpoint/store.h"
#include "runtime/config/node.h"
#include "runtime/core/files.h"

namespace keel {

/// The name that Keel writes under when a user's file has the usual name: `config.keel.yaml`.
fs::path beside_users_file(const fs::path& path);

/// Where a run keeps its files.
class WorkFolder {
 public:
  explicit WorkFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path metrics() const { return path_ / "metrics.jsonl"; }
  fs::path incidents() const { return path_ / "incidents"; }
  fs::path tensorboard() const { return path_ / "tensorboard"; }
  CheckpointStore checkpoints() const { return CheckpointStore(path_ / "checkpoints"); }

  /// Whether it has checkpoints, or the metrics of training.
  bool holds_a_run() const;

  /// Records the run's config as `config.yaml`. If the existing file holds anything that would be
  /// lost, it stays, and the record goes beside it. `expendable` is a text that a checkpoint has a
  /// copy of.
  void write_config(const std::string& yaml, const std::string& expendable, Log& log) const;
  /// The config that `write_config` last recorded, unless it has been edited since.
  std::optional<Node> recorded_config() const;

  /// Creates the folder if need be. Throws ResourceError if files cannot be written there.
  void prepare() const;
  /// Prepares the folder, and keeps other runs out until this object or its process is gone.
  void lock();

 private:
  fs::path path_;
  Descriptor lock_;
};

}  // namespace keel
