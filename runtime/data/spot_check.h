#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "runtime/data/dataset.h"

namespace keel {

struct SpotCheck {
  /// How many samples may be bad. Nothing for evaluation, where none may be.
  std::optional<std::int64_t> budget;
  /// Whether a few samples go through the pipeline.
  bool decode;
};

/// The quick form of `trainer check`: it sums up the annotations' problems, looks for 256 files and
/// loads 8, whatever the size of the dataset. It warns of what it finds, and throws InputError if
/// the run would not get through the data. `key` is what messages call the dataset.
void spot_check(std::string_view key, const Dataset& dataset, const SpotCheck& check, Log& log);

/// A line for each kind of problem, the most frequent first, with its count and its first file.
std::vector<std::string> summarize_problems(std::span<const DataProblem> problems);

}  // namespace keel
