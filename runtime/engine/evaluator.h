#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/data/data_source.h"
#include "runtime/engine/hook_list.h"
#include "runtime/engine/metric.h"
#include "runtime/session/host.h"

namespace keel {

enum class Phase : std::uint8_t { val, test };

/// Scores a model on one dataset. The ranks share out its batches, so each sample counts once.
class Evaluator {
 public:
  /// Reads the `NAME_evaluator` and `NAME_cfg` sections, where NAME is "val" or "test".
  Evaluator(const Options& config, const std::string& name, DataSource source, const Host& host,
            const Model& model, Compute compute);

  std::vector<std::string> metric_names() const;
  const Dataset& dataset() const { return *source_.dataset; }
  std::int64_t size() const { return source_.dataset->size(); }

  /// Calls the hooks of `phase`. Returns nothing if a signal interrupted it.
  std::optional<Scalars> run(Phase phase, Run& run, HookList& hooks);

 private:
  struct MountPoints;
  std::optional<Scalars> score(const MountPoints& points, Run& run, HookList& hooks);

  Host host_;
  DataSource source_;
  Compute compute_;
  std::vector<std::string> loss_names_;
  std::vector<std::unique_ptr<Metric>> metrics_;
};

}  // namespace keel
