#pragma once

#include <cstdint>
#include <memory>

#include "runtime/data/batch_plan.h"
#include "runtime/data/dataset.h"
#include "runtime/data/loader.h"

namespace keel {

/// One of a config's `*_dataloader` sections.
struct DataSource {
  enum class Use : std::uint8_t { training, evaluation };

  /// `cpus` is this process's share of the machine, which the loader's threads stay within.
  DataSource(const Options& options, const Dataset::Context& context, Use use, int cpus);

  /// For a run whose passes leave the CPUs idle: gives the data loader all but one. The thread
  /// count changes no result, but a `num_workers` of 0 or 1 stays, since the dataset may need it.
  void use_idle_cpus(int cpus);

  std::int64_t batch_size;
  Sampling sampling;
  LoaderSettings loader;
  std::unique_ptr<Dataset> dataset;
};

}  // namespace keel
