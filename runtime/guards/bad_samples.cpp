#include "runtime/guards/bad_samples.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/core/timeline.h"

namespace keel {

BadSampleBudget::BadSampleBudget(const Options& options, std::int64_t dataset_size)
    : budget_(options.get_or("budget", std::min<std::int64_t>(divide_up(dataset_size, 100), 1000),
                             {0, 100'000})) {}

void BadSampleBudget::charge(const BadSample& sample, Log& log) {
  const std::string name = printable(sample.name);
  if (names_.contains(name)) return;
  if (std::ssize(names_) >= budget_) {
    is_overdrawn_ = true;
    const std::string earlier =
        names_.empty() ? "" : "\nBefore it: " + abridged({names_.begin(), names_.end()}, 5);
    throw InputError(
        "{}\nThat is bad sample {}, and guards.bad_samples.budget allows {}.{}\n"
        "Repair the files, or raise the budget.",
        sample.reason, names_.size() + 1, budget_, earlier);
  }
  names_.insert(name);
  log.warn("{}\nAnother sample takes its place (bad sample {} of at most {}).", sample.reason,
           names_.size(), budget_);
}

void BadSampleBudget::summarize(Log& log) const {
  if (names_.empty()) return;
  log.warn("bad samples that were replaced ({}): {}", names_.size(),
           abridged({names_.begin(), names_.end()}));
}

}  // namespace keel
