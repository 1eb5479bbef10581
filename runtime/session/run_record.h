#pragma once

#include <cstdint>
#include <string>

#include "runtime/checkpoint/store.h"
#include "runtime/data/batch_plan.h"
#include "runtime/data/fingerprint.h"

namespace keel {

/// The checkpoint's part "run": what a run settled when it started, and where its loop stands.
struct RunRecord {
  static constexpr const char* kPart = "run";

  std::int64_t seed = 0;
  BatchShape batch{};
  DataFingerprint data{};

  /// With the build and the processor, these decide the last bits of every sum.
  int world_size = 1;
  int threads = 1;
  std::string compute{};

  /// Whether the validation after the checkpoint's step is still to be done.
  bool validation_due = false;
  Links links{};
  /// The checksum of the Python checkpoint that the run went on from, if any.
  std::string imported{};

  State save() const;
  static RunRecord read(const Checkpoint& checkpoint);
};

}  // namespace keel
