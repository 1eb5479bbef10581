#pragma once

#include <vector>

#include "runtime/config/options.h"
#include "runtime/config/registry.h"
#include "runtime/optim/parameters.h"

namespace keel {

/// Parameters that are optimised alike.
struct ParameterGroup {
  double lr_mult = 1;
  double decay_mult = 1;
  /// Indices into the list of parameters.
  std::vector<std::size_t> members{};
};

/// An `optim_wrapper`'s `constructor`, which reads the wrapper's `paramwise_cfg`.
class ParameterRules {
 public:
  static constexpr std::string_view kKind = "optimizer constructor";
  struct Context {
    const std::vector<Parameter>& parameters;
    Log& log;
  };
  virtual ~ParameterRules() = default;

  /// The parameter's multipliers for the learning rate and the weight decay.
  virtual ParameterGroup group_for(const Parameter& parameter) const = 0;
};

void register_parameter_rules(Registry& registry);

/// Sorts parameters by an `optim_wrapper`'s `constructor` and `paramwise_cfg`, in order of first
/// appearance. It warns of a rule that does not fit the model.
std::vector<ParameterGroup> group_parameters(const Options& wrapper, const Registry& registry,
                                             const std::vector<Parameter>& parameters, Log& log);

}  // namespace keel
