#pragma once

#include "runtime/checkpoint/store.h"
#include "runtime/core/files.h"

namespace keel {

/// Where a run keeps its files.
class WorkFolder {
 public:
  explicit WorkFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path config() const { return path_ / "config.yaml"; }
  fs::path metrics() const { return path_ / "metrics.jsonl"; }
  fs::path incidents() const { return path_ / "incidents"; }
  fs::path tensorboard() const { return path_ / "tensorboard"; }
  CheckpointStore checkpoints() const { return CheckpointStore(path_ / "checkpoints"); }

  /// Creates it if need be. Throws ResourceError if files cannot be written there.
  void prepare() const;
  /// Prepares it, and keeps other runs out until this object or its process is gone.
  void lock();

 private:
  fs::path path_;
  Descriptor lock_;
};

}  // namespace keel
