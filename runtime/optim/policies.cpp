// PolicyLR and PolicyMomentum: a closed formula over the whole run, and a warm-up that multiplies
// it. These are the policies of MMCV 1.x's `lr_config`, which MMEngine's schedulers cannot express:
// those change the value before them, and divide by one step less.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "runtime/optim/scheduler.h"

namespace keel {
namespace {

// The value after `progress` epochs or iterations, for a parameter group that starts at `base`.
using Formula = std::function<double(double base, double progress)>;

// Goes from `start` at a share of 0 to `end` at 1.
using Annealing = double (*)(double start, double end, double share);

double along_cosine(double start, double end, double share) {
  return end + 0.5 * (start - end) * (std::cos(std::numbers::pi * share) + 1);
}

double along_line(double start, double end, double share) { return start + (end - start) * share; }

// Reads the options of one policy, and makes its formula.
class FormulaReader {
 public:
  // `length` is the run's, in the unit of the formula's progress.
  FormulaReader(Options options, bool is_momentum, double length)
      : options_(std::move(options)), is_momentum_(is_momentum), length_(length) {}

  Formula read(std::string_view policy) const {
    if (policy == "Step") return steps();
    if (policy == "Exp") return exponential();
    if (policy == "Poly") return polynomial();
    if (policy == "Inv") return inverse();
    if (policy == "CosineAnnealing") return annealing(along_cosine, 0);
    if (policy == "LinearAnnealing") return annealing(along_line, 0);
    if (policy == "FlatCosineAnnealing")
      return annealing(along_cosine, options_.get_or("start_percent", 0.75, kFraction));
    if (policy == "CosineRestart") return restarts();
    if (policy == "Cyclic") return cycles();
    if (policy == "OneCycle") return one_cycle();
    return [](double base, double /*progress*/) { return base; };
  }

 private:
  std::string floor_key() const { return is_momentum_ ? "min_momentum" : "min_lr"; }

  // What a group anneals to. A ratio is relative to the group's own rate, and a number is not.
  std::function<double(double base)> read_end() const {
    const auto ratio = options_.find<double>(floor_key() + "_ratio", kNonNegative);
    const auto value = options_.find<double>(floor_key(), kNonNegative);
    if (ratio.has_value() == value.has_value())
      options_.fail({}, fmt::format("needs either {0} or {0}_ratio", floor_key()));
    return [=](double base) { return ratio ? base * *ratio : *value; };
  }

  Annealing read_annealing() const {
    return options_.choice<Annealing>(
        "anneal_strategy", {{"cos", along_cosine}, {"linear", along_line}}, along_cosine);
  }

  Formula steps() const {
    const Node* node = options_.take("step");
    if (!node) options_.fail_missing("step");
    const bool recurs = !node->get_if<Node::List>();
    return [recurs, marks = options_.one_or_many<double>("step", {}, kCount),
            gamma = options_.get_or("gamma", is_momentum_ ? 0.5 : 0.1, kNonNegative),
            least = options_.get_or(floor_key(), 0.0, kNonNegative)](double base, double progress) {
      const auto next = std::ranges::find_if(marks, [&](double mark) { return progress < mark; });
      return std::max(base * std::pow(gamma, recurs ? std::floor(progress / marks[0])
                                                    : static_cast<double>(next - marks.begin())),
                      least);
    };
  }

  Formula exponential() const {
    return [gamma = options_.get<double>("gamma", kPositive)](double base, double progress) {
      return base * std::pow(gamma, progress);
    };
  }

  Formula polynomial() const {
    return [length = length_, power = options_.get_or("power", 1.0, kNonNegative),
            least = options_.get_or(floor_key(), 0.0, kNonNegative)](double base, double progress) {
      return (base - least) * std::pow(1 - progress / length, power) + least;
    };
  }

  Formula inverse() const {
    return [gamma = options_.get<double>("gamma", kNonNegative),
            power = options_.get_or("power", 1.0, kNonNegative)](double base, double progress) {
      return base * std::pow(1 + gamma * progress, -power);
    };
  }

  // Python rounds halves to even, and so does nearbyint.
  Formula annealing(Annealing curve, double flat_share) const {
    return [curve, end = read_end(), length = length_,
            start = std::nearbyint(length_ * flat_share)](double base, double progress) {
      return progress < start ? base
                              : curve(base, end(base), (progress - start) / (length - start));
    };
  }

  Formula restarts() const {
    const auto periods = options_.get<std::vector<double>>("periods", kCount);
    const auto weights = options_.get_or<std::vector<double>>("restart_weights", {1}, kNonNegative);
    if (weights.size() != periods.size())
      options_.fail("restart_weights", "needs a value for each of the periods");
    if (std::reduce(periods.begin(), periods.end()) < length_)
      options_.fail("periods",
                    fmt::format("must add up to the run's length, which is {}", length_));
    return [=, end = read_end()](double base, double progress) {
      std::size_t period = 0;
      while (progress >= periods[period]) progress -= periods[period++];
      return end(base) +
             weights[period] * along_cosine(base - end(base), 0, progress / periods[period]);
    };
  }

  Formula cycles() const {
    auto ratios = options_.one_or_many<double>(
        "target_ratio", is_momentum_ ? std::vector{0.85 / 0.95, 1.0} : std::vector{10.0, 1e-4},
        kNonNegative);
    if (ratios.size() == 1) ratios.push_back(ratios[0] / 1e5);
    if (ratios.size() != 2) options_.fail("target_ratio", "must be one number or two");
    const double cycle = std::floor(length_ / options_.get_or("cyclic_times", 1.0, {1, length_}));
    const double rise = std::floor(options_.get_or("step_ratio_up", 0.4, {0, 0.999}) * cycle);
    return [=, curve = read_annealing(), gamma = options_.get_or("gamma", 1.0, {0, 1, true})](
               double base, double progress) {
      const double place = std::fmod(progress, cycle);
      const double scale = std::pow(gamma, std::floor(progress / cycle));
      const auto shrunk = [&](double ratio) { return base * (1 - scale + ratio * scale); };
      if (place < rise) return curve(base, shrunk(ratios[0]), place / rise);
      // MMCV shrinks the end of whichever phase comes first.
      if (rise == 0) return curve(base * ratios[0], shrunk(ratios[1]), place / cycle);
      return curve(shrunk(ratios[0]), base * ratios[1], (place - rise) / (cycle - rise));
    };
  }

  // Every group follows the same values, whatever it starts at.
  Formula one_cycle() const {
    const double peak = is_momentum_ ? options_.get_or("base_momentum", 0.85, kFraction)
                                     : options_.get<double>("max_lr", kPositive);
    const double first = is_momentum_ ? options_.get_or("max_momentum", 0.95, kFraction)
                                      : peak / options_.get_or("div_factor", 25.0, kPositive);
    const double last =
        is_momentum_ ? first : first / options_.get_or("final_div_factor", 1e4, kPositive);
    const double total =
        is_momentum_ ? length_ : options_.get_or("total_steps", length_, {length_, kCount.high});
    const double rise = options_.get_or("pct_start", 0.3, kFraction) * total - 1;

    // The iterations at which the phases end, and the values there.
    std::vector<std::pair<double, double>> corners{{0, first}, {rise, peak}, {total - 1, last}};
    if (options_.get_or("three_phase", false)) corners.insert(corners.end() - 1, {2 * rise, first});
    return [corners, curve = read_annealing()](double /*base*/, double progress) {
      const auto to = std::find_if(corners.begin() + 1, corners.end() - 1,
                                   [&](const auto& corner) { return progress <= corner.first; });
      const auto from = std::prev(to);
      return to->first == from->first ? to->second
                                      : curve(from->second, to->second,
                                              (progress - from->first) / (to->first - from->first));
    };
  }

  Options options_;
  bool is_momentum_;
  double length_;
};

// Its clock counts iterations even under `by_epoch`, since a warm-up changes the rate at every one.
class PolicyScheduler final : public Scheduler {
 public:
  PolicyScheduler(const Options& options, const Context& context)
      : Scheduler(context), is_momentum_(context.target == &Rates::momentum) {
    if (!options.has("policy")) options.fail_missing("policy");
    const std::string policy = options.one_of(
        "policy", {"Fixed", "Step", "Exp", "Poly", "Inv", "CosineAnnealing", "FlatCosineAnnealing",
                   "CosineRestart", "LinearAnnealing", "Cyclic", "OneCycle"});
    const Timeline& timeline = context.timeline;
    const std::int64_t epoch = timeline.steps_per_epoch * timeline.iterations_per_step;
    if (policy == "Cyclic" || policy == "OneCycle") {
      options.supports_only("by_epoch", "false");
    } else if (options.get_or("by_epoch", true)) {
      if (!timeline.by_epoch) options.fail("by_epoch", "must be false in an iteration-based loop");
      iterations_per_unit_ = epoch;
    }
    formula_ = FormulaReader(options, is_momentum_,
                             static_cast<double>(divide_up(length(), iterations_per_unit_)))
                   .read(policy);

    if (!options.has("warmup")) {
      options.inapplicable({"warmup_iters", "warmup_ratio", "warmup_by_epoch"});
      return;
    }
    warmup_ = options.one_of("warmup", {"linear", "constant", "exp"});
    warmup_length_ = options.get<std::int64_t>("warmup_iters", kCount) *
                     (options.get_or("warmup_by_epoch", false) ? epoch : 1);
    warmup_ratio_ = options.get_or("warmup_ratio", is_momentum_ ? 0.9 : 0.1, {0, 1, true});
  }

  double advance(std::int64_t tick, double /*value*/, double base) const override {
    const std::int64_t progress = tick / iterations_per_unit_;
    const double regular = formula_(base, static_cast<double>(progress));
    if (tick >= warmup_length_) return regular;
    const double left = 1 - static_cast<double>(tick) / static_cast<double>(warmup_length_);
    double factor = warmup_ratio_;
    if (warmup_ == "linear") factor = 1 - left * (1 - warmup_ratio_);
    if (warmup_ == "exp") factor = std::pow(warmup_ratio_, left);
    return is_momentum_ ? regular / factor : regular * factor;
  }

 private:
  bool is_momentum_;
  std::int64_t iterations_per_unit_ = 1;
  Formula formula_;
  std::string warmup_;
  std::int64_t warmup_length_ = 0;
  double warmup_ratio_ = 1;
};

}  // namespace

void register_policy_scheduler(Registry& registry) {
  add_scheduler<PolicyScheduler>(registry, "Policy");
}

}  // namespace keel
