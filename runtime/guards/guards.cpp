#include "runtime/guards/guards.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::int64_t kShortestHistory = 20;

Named<Action> actions(bool mild_ones_too) {
  Named<Action> names{
      {"halt", Action::halt}, {"skip", Action::skip}, {"rollback", Action::rollback}};
  if (mild_ones_too) {
    names["warn"] = Action::warn;
    names["ignore"] = Action::ignore;
  }
  return names;
}

// Names the loss terms at fault, and the total or the gradient norm only if they alone are.
std::optional<std::string> find_nonfinite(const Scalars& values, bool statistics_finite) {
  const auto symptom = [&](const std::string& name) {
    return fmt::format("{} is {}", name, format_scalar(values.at(name)));
  };
  std::vector<std::string> terms;
  for (const auto& [name, value] : values) {
    const bool is_term = name != "loss" && name.find("loss") != std::string::npos;
    if (is_term && !std::isfinite(value)) terms.push_back(symptom(name));
  }
  if (!terms.empty()) return abridged(terms);
  for (const char* name : {"loss", "grad_norm"}) {
    if (!std::isfinite(values.at(name))) return symptom(name);
  }
  if (!statistics_finite) return "a normalisation layer's batch statistics are not finite";
  return std::nullopt;
}

}  // namespace

Guards::Policy::Policy(const Options& options, const Named<Action>& actions, Action fallback)
    : action(options.choice("action", actions, fallback)),
      max_skips(options.get_or<std::int64_t>("max_skips", 10, kCountOrZero)),
      skip_window(options.get_or<std::int64_t>("skip_window", 1000, kCount)),
      max_rollbacks(options.get_or<std::int64_t>("max_rollbacks", 3, kCountOrZero)),
      lr_factor(options.get_or("lr_factor", 1.0, {0, 1, /*open_below=*/true})) {
  if (action != Action::skip) options.inapplicable({"max_skips", "skip_window"});
  if (action != Action::rollback) options.inapplicable({"max_rollbacks", "lr_factor"});
}

Guards::Guards(const Options& guards)
    : nonfinite_(guards.section("nonfinite"), actions(false), Action::halt),
      spike_(guards.section("spike"), actions(true), Action::warn),
      detector_(guards.section("spike")) {}

Limits Guards::limits(std::int64_t step) const {
  Limits limits;
  if (spike_.action == Action::ignore || (spike_.action == Action::warn && step < quiet_until_)) {
    return limits;
  }
  if (const auto range = usual_range(&Record::loss)) limits.loss = range->limit;
  if (const auto range = usual_range(&Record::grad_norm)) limits.grad_norm = range->limit;
  return limits;
}

std::optional<SpikeDetector::Range> Guards::usual_range(double Record::* field) const {
  std::vector<double> recent(history_.size());
  std::ranges::transform(history_, recent.begin(), field);
  return detector_.usual_range(recent);
}

std::optional<Verdict> Guards::judge(std::int64_t step, const Scalars& values,
                                     bool statistics_finite) {
  if (const auto symptom = find_nonfinite(values, statistics_finite)) {
    return decide(step, nonfinite_, {nonfinite_.action, "nonfinite", *symptom});
  }
  if (const auto symptom = find_spike(values)) {
    return decide(step, spike_, {spike_.action, "spike", *symptom});
  }
  return std::nullopt;
}

std::optional<std::string> Guards::find_spike(const Scalars& values) const {
  for (const auto& [name, field] :
       {std::pair{"loss", &Record::loss}, std::pair{"grad_norm", &Record::grad_norm}}) {
    const double value = values.at(name);
    if (const auto usual = usual_range(field); usual && value > usual->limit) {
      return fmt::format("{} is {}, {:.1f} times its recent median", name, format_scalar(value),
                         value / usual->median);
    }
  }
  return std::nullopt;
}

Verdict Guards::decide(std::int64_t step, const Policy& policy, Verdict verdict) {
  if (policy.action == Action::warn) {
    quiet_until_ = step + detector_.window();
  } else if (policy.action == Action::skip) {
    std::vector<std::int64_t>& skips = skips_[verdict.guard];
    std::erase_if(skips,
                  [&](std::int64_t earlier) { return earlier <= step - policy.skip_window; });
    if (std::ssize(skips) < policy.max_skips) {
      skips.push_back(step);
    } else {
      verdict.escalation = fmt::format(
          "{} of the last {} steps were skipped, and guards.{}.max_skips allows no more",
          skips.size(), policy.skip_window, verdict.guard);
    }
  } else if (policy.action == Action::rollback) {
    if (std::ssize(rollbacks_.steps) < policy.max_rollbacks) {
      rollbacks_.steps.insert(step);
      rollbacks_.lr_factor *= policy.lr_factor;
    } else {
      verdict.escalation = fmt::format(
          "The run has rolled back {} times, and guards.{}.max_rollbacks allows no more",
          rollbacks_.steps.size(), verdict.guard);
    }
  }
  if (!verdict.escalation.empty()) verdict.action = Action::halt;
  return verdict;
}

void Guards::accept(std::int64_t step, const Scalars& values) {
  history_.push_back({step, values.at("loss"), values.at("grad_norm")});
  while (std::ssize(history_) > std::max(detector_.window(), kShortestHistory)) {
    history_.pop_front();
  }
}

bool Guards::may_roll_back() const {
  return nonfinite_.action == Action::rollback || spike_.action == Action::rollback;
}

Json Guards::history(std::size_t count) const {
  Json records = Json::array();
  for (const Record& record :
       history_ | std::views::drop(history_.size() - std::min(count, history_.size()))) {
    records.push_back(
        {{"step", record.step}, {"loss", record.loss}, {"grad_norm", record.grad_norm}});
  }
  return records;
}

State Guards::save() const {
  return {{{"history", history(history_.size())},
           {"skips", skips_},
           {"quiet_until", quiet_until_},
           {"passed_over", rollbacks_.steps},
           {"lr_factor", rollbacks_.lr_factor}}};
}

void Guards::restore(const State& state) {
  const Json& values = state.values;
  history_.clear();
  for (const Json& record : values.at("history")) {
    history_.push_back({record.at("step"), record.at("loss"), record.at("grad_norm")});
  }
  values.at("skips").get_to(skips_);
  quiet_until_ = values.at("quiet_until");
  rollbacks_ = {values.at("passed_over"), values.at("lr_factor")};
}

}  // namespace keel
