#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "runtime/config/options.h"
#include "runtime/core/log.h"
#include "runtime/core/state.h"
#include "runtime/data/sample.h"

namespace keel {

/// The `guards.bad_samples` section: how many different training samples may fail to load.
class BadSampleBudget {
 public:
  BadSampleBudget(const Options& options, std::int64_t dataset_size);

  bool has_met_any() const { return is_overdrawn_ || !names_.empty(); }
  std::int64_t budget() const { return budget_; }

  /// Warns of a sample the first time it fails. Throws InputError once too many have.
  void charge(const BadSample& sample, Log& log);
  /// Lists the bad samples once more, for the end of a run.
  void summarize(Log& log) const;

  State save() const { return {{{"names", names_}}}; }
  void restore(const State& state) { state.values.at("names").get_to(names_); }

 private:
  std::int64_t budget_;
  std::set<std::string> names_;
  bool is_overdrawn_ = false;
};

}  // namespace keel
