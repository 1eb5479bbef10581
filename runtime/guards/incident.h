#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/guards/diagnosis.h"
#include "runtime/guards/guards.h"

namespace keel {

/// All that it takes to run one micro-batch again, without the dataset.
struct Replay {
  /// The resolved config, as YAML.
  std::string config;
  DataInfo data;
  TensorMap weights;
  Batch batch;
  std::int64_t step;
  double loss_scale;
  /// The compute threads, which decide the order of sums.
  int threads;
  Diagnosis diagnosis;

  void write(const fs::path& incident) const;
  /// Takes an incident's folder or its report. Throws InputError.
  static Replay read(const fs::path& incident);
};

/// A step that tripped a guard, before anything is committed or undone.
struct Incident {
  Verdict verdict;
  /// What the report says about the step as a whole: its epoch, values, rates and history.
  Json facts;
  /// This rank's micro-batches, and the context that one of them ran in.
  std::span<const Batch> batches;
  std::function<ForwardContext(const Batch&)> context_for;
  /// Lacks the batch and the diagnosis, which the investigation chooses.
  Replay replay;
};

/// Finds the micro-batch and layer at fault by running the step again on every rank, and writes
/// the report under `folder`. Returns the lines for the user. All ranks must call it.
std::string investigate(Incident incident, Model& model, ProcessGroup& group,
                        const fs::path& folder);

}  // namespace keel
