#pragma once

#include <vector>

#include "runtime/config/options.h"
#include "runtime/optim/parameters.h"

namespace keel {

/// Parameters that are optimised alike.
struct ParameterGroup {
  double lr_mult = 1;
  double decay_mult = 1;
  /// Indices into the list of parameters.
  std::vector<std::size_t> members{};
};

/// Sorts parameters by an `optim_wrapper`'s `constructor` and `paramwise_cfg`, in order of first
/// appearance. It warns of a rule that does not fit the model.
std::vector<ParameterGroup> group_parameters(const Options& wrapper,
                                             const std::vector<Parameter>& parameters, Log& log);

}  // namespace keel
