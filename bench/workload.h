#pragma once

#include <span>
#include <string>

#include "keel/models.h"
#include "runtime/config/load.h"
#include "runtime/data/loader.h"
#include "runtime/engine/training.h"
#include "runtime/runtime.h"

namespace keel {

/// A config's training without its runner, so that its parts can be timed.
struct Workload {
  /// `words` have the form KEY=VALUE.
  Workload(const std::string& file, std::span<const std::string> words)
      : config(load_config(file, parse_overrides(words))) {}

  /// It loads on the thread that asks.
  Loader loader(std::int64_t steps) {
    LoaderSettings own = training.source.loader;
    own.threads = 0;
    return {*training.source.dataset,
            [this](std::int64_t step) { return training.plan.share(step, 0, 1); },
            [this](auto samples, const PlannedBatch& /*planned*/) {
              return training.model->collate(samples);
            },
            1,
            steps,
            own};
  }

  static std::vector<Override> parse_overrides(std::span<const std::string> words) {
    std::vector<Override> overrides;
    for (const std::string& word : words) overrides.push_back(parse_override(word));
    return overrides;
  }

  static Registry every_component() {
    Registry all;
    register_runtime(all);
    register_models(all);
    return all;
  }

  Node config;
  Options options{config};
  Registry registry = every_component();
  Process process;
  ProcessGroup group;
  Log log;
  Progress progress;
  Host host{registry, process, group, log, progress};
  Settings settings{options, host};
  Process::Claim claim = settings.claim_process(host);
  Training training{options, settings, host, RandomKey(), nullptr};
};

}  // namespace keel
