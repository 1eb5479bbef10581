#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "runtime/model/model.h"

namespace keel {

struct MemorySettings {
  explicit MemorySettings(const Options& config);

  /// `runtime.memory_limit`, in bytes.
  std::optional<std::uintmax_t> limit;
  /// `runtime.activation_checkpointing`.
  bool recomputes;
};

/// Runs `work`. If memory runs out in it, returns what the allocator said.
std::optional<std::string> try_in_memory(const std::function<void()>& work);

/// "a.mp4, b.mp4 (imgs: 2 x 32 x 224 x 224 x 3)".
std::string describe_batch(const std::vector<std::string>& names, const Fields& fields);

/// What to change when a step has run out of memory, with activation checkpointing or without.
std::string advice_on_memory(bool recomputed);

struct MemoryTrial {
  Model& model;
  const Dataset& dataset;
  std::int64_t batch_size;
  Compute compute;
  MemorySettings settings;
  /// Whether a step that runs out of memory can be run again, which it cannot under SyncBN.
  bool can_retry;
};

/// Runs the largest batch that the data and its augmentation can give forward and backward. Only
/// the gradients change, which a step starts by zeroing. If the batch would end the run, it throws
/// ResourceError, with a setting under which the batch was seen to fit.
void try_worst_case(const MemoryTrial& setup, Log& log);

}  // namespace keel
