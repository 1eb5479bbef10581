#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/config/options.h"

namespace keel {

/// A validation metric that some setting watches, and which way is better.
struct Monitor {
  std::string metric;
  bool greater_is_better;

  /// `value` with its sign set so that more is better.
  double merit(double value) const { return greater_is_better ? value : -value; }
};

/// Checks that validation reports `metric`, which `options` names under `key`. `rule` is "greater"
/// or "less". Without a rule, the metric's name decides, as it does upstream.
Monitor make_monitor(const Options& options, std::string_view key, const std::string& metric,
                     const std::optional<std::string>& rule,
                     const std::vector<std::string>& available);

}  // namespace keel
