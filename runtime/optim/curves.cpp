// Schedulers that follow a curve, with MMEngine's options, defaults and values.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/optim/scheduler.h"

namespace keel {
namespace {

constexpr Bounds kFactor{0, 1, /*open_below=*/true};

// Falls from 2 to 0 as `tick` goes from 0 to `period`.
double raised_cosine(double tick, double period) {
  return 1 + std::cos(std::numbers::pi * tick / period);
}

// The value after `value` on a cosine that reaches `floor` at `period`.
double follow_cosine(std::int64_t tick, std::int64_t period, double value, double floor) {
  const auto now = static_cast<double>(tick);
  const auto length = static_cast<double>(period);
  return raised_cosine(now, length) / raised_cosine(now - 1, length) * (value - floor) + floor;
}

// A cosine's lowest value: `eta_min`, or `eta_min_ratio` of where it started.
class Floor {
 public:
  explicit Floor(const Options& options)
      : value_(options.get_or("eta_min", 0.0, kNonNegative)),
        ratio_(options.find<double>("eta_min_ratio", kNonNegative)) {
    if (ratio_ && options.has("eta_min")) options.fail("eta_min_ratio", "excludes `eta_min`");
  }
  double of(double base) const { return ratio_ ? base * *ratio_ : value_; }

 private:
  double value_;
  std::optional<double> ratio_;
};

class Constant final : public Scheduler {
 public:
  Constant(const Options& options, const Context& context)
      : Scheduler(options, context), factor_(options.get_or("factor", 1.0 / 3, kFactor)) {}

  double advance(std::int64_t tick, double value, double /*base*/) const override {
    if (tick == 0) return value * factor_;
    return tick == length() - 1 ? value / factor_ : value;
  }

 private:
  double factor_;
};

class Linear final : public Scheduler {
 public:
  Linear(const Options& options, const Context& context)
      : Scheduler(options, context),
        first_(options.get_or("start_factor", 1.0 / 3, kFactor)),
        rise_(options.get_or("end_factor", 1.0, kFraction) - first_) {}

  double advance(std::int64_t tick, double value, double /*base*/) const override {
    if (tick == 0) return value * first_;
    const auto span = static_cast<double>(length() - 1);
    return value * (1 + rise_ / (span * first_ + static_cast<double>(tick - 1) * rise_));
  }

 private:
  double first_;
  double rise_;
};

// MMDetection's warm-up for YOLOX, which rises with the square of the step.
class QuadraticWarmup final : public Scheduler {
 public:
  QuadraticWarmup(const Options& options, const Context& context) : Scheduler(options, context) {
    if (!options.has("end")) options.fail_missing("end");
  }

  double advance(std::int64_t tick, double value, double base) const override {
    const auto span = static_cast<double>(length());
    return (tick == 0 ? 0 : value) + base * static_cast<double>(2 * tick + 1) / (span * span);
  }
};

class Step final : public Scheduler {
 public:
  Step(const Options& options, const Context& context)
      : Scheduler(options, context),
        period_(ticks(options.get<std::int64_t>("step_size", kCount))),
        gamma_(options.get_or("gamma", 0.1, kNonNegative)) {}

  double advance(std::int64_t tick, double value, double /*base*/) const override {
    return tick > 0 && tick % period_ == 0 ? value * gamma_ : value;
  }

 private:
  std::int64_t period_;
  double gamma_;
};

class MultiStep final : public Scheduler {
 public:
  MultiStep(const Options& options, const Context& context)
      : Scheduler(options, context),
        milestones_(options.get<std::vector<std::int64_t>>("milestones", kCountOrZero)),
        gamma_(options.get_or("gamma", 0.1, kNonNegative)) {}

  double advance(std::int64_t tick, double value, double /*base*/) const override {
    for (const std::int64_t milestone : milestones_) {
      if (ticks(milestone) == tick) value *= gamma_;
    }
    return value;
  }

 private:
  std::vector<std::int64_t> milestones_;
  double gamma_;
};

class Exponential final : public Scheduler {
 public:
  Exponential(const Options& options, const Context& context)
      : Scheduler(options, context), gamma_(options.get<double>("gamma", kNonNegative)) {}

  double advance(std::int64_t tick, double value, double /*base*/) const override {
    return tick == 0 ? value : value * gamma_;
  }

 private:
  double gamma_;
};

class Poly final : public Scheduler {
 public:
  Poly(const Options& options, const Context& context)
      : Scheduler(options, context),
        floor_(options.get_or("eta_min", 0.0, kNonNegative)),
        power_(options.get_or("power", 1.0, kNonNegative)) {}

  double advance(std::int64_t tick, double value, double /*base*/) const override {
    if (tick == 0) return value;
    const auto left = static_cast<double>(length() - tick);
    return (value - floor_) * std::pow(1 - 1 / left, power_) + floor_;
  }

 private:
  double floor_;
  double power_;
};

class CosineAnnealing final : public Scheduler {
 public:
  CosineAnnealing(const Options& options, const Context& context)
      : Scheduler(options, context),
        floor_(options),
        period_(length()),
        head_start_(ticks(options.get_or<std::int64_t>("head_start", 0, kCountOrZero))) {
    if (const auto count = options.find<std::int64_t>("T_max", kCount)) period_ = ticks(*count);
  }

  double advance(std::int64_t tick, double value, double base) const override {
    if (tick == 0 && head_start_ == 0) return value;
    if (tick == 0) {
      const double left =
          raised_cosine(static_cast<double>(head_start_), static_cast<double>(period_)) / 2;
      return left * (value - floor_.of(base)) + floor_.of(base);
    }
    tick += head_start_;
    if ((tick - 1) % (2 * period_) != period_) {
      return follow_cosine(tick, period_, value, floor_.of(base));
    }
    // The last value was the floor, from which no ratio leads back up.
    return value +
           (base - floor_.of(base)) * (1 - raised_cosine(1, static_cast<double>(period_)) / 2);
  }

 private:
  Floor floor_;
  std::int64_t period_;
  std::int64_t head_start_;
};

// Loshchilov and Hutter, 2017, "SGDR: Stochastic Gradient Descent with Warm Restarts". It matches
// MMEngine's CosineRestartLR.
class CosineRestart final : public Scheduler {
 public:
  CosineRestart(const Options& options, const Context& context)
      : Scheduler(options, context),
        floor_(options),
        periods_(options.get<std::vector<std::int64_t>>("periods", kCount)),
        weights_(
            options.tuple("restart_weights", std::vector(periods_.size(), 1.0), kNonNegative)) {}

  double advance(std::int64_t tick, double value, double base) const override {
    for (std::size_t i = 0; i < periods_.size(); ++i) {
      const std::int64_t period = ticks(periods_[i]);
      if (tick == 0) return base * weights_[i];
      if (tick < period) return follow_cosine(tick, period, value, floor_.of(base));
      tick -= period;
    }
    return value;
  }

 private:
  Floor floor_;
  std::vector<std::int64_t> periods_;
  std::vector<double> weights_;
};

// Smith and Topin, 2017, "Super-Convergence: Very Fast Training of Neural Networks Using Large
// Learning Rates". It matches MMEngine's OneCycleLR.
//
// Sets the learning rate outright, whatever the optimiser's `lr` and each group's multiplier are.
class OneCycle final : public Scheduler {
 public:
  OneCycle(const Options& options, const Context& context)
      : Scheduler(options, context),
        cosine_(options.one_of("anneal_strategy", {"cos", "linear"}) == "cos") {
    const auto steps = options.find<std::int64_t>("total_steps", kCount);
    const auto total = static_cast<double>(steps ? ticks(*steps) : length());
    if (total < static_cast<double>(length() - 1)) {
      options.fail("total_steps", "ends before the scheduler does\nSet `end` to match it.");
    }
    const auto peak = options.get<double>("eta_max", kPositive);
    const double rise = options.get_or("pct_start", 0.3, kFraction) * total;
    const double start = peak / options.get_or("div_factor", 25.0, kPositive);
    points_ = {{0, start}, {rise - 1, peak}};
    if (options.get_or("three_phase", false)) points_.push_back({2 * rise - 2, start});
    points_.push_back({total - 1, start / options.get_or("final_div_factor", 1e4, kPositive)});
  }

  double rebase(double /*base*/) const override { return points_.front().value; }

  double advance(std::int64_t tick, double /*value*/, double /*base*/) const override {
    const auto now = static_cast<double>(tick);
    const auto to = std::find_if(points_.begin() + 1, points_.end() - 1,
                                 [&](const Point& point) { return now <= point.tick; });
    const Point& from = *(to - 1);
    if (to->tick == from.tick) return to->value;
    const double done = (now - from.tick) / (to->tick - from.tick);
    const double left = cosine_ ? raised_cosine(done, 1) / 2 : 1 - done;
    return to->value + (from.value - to->value) * left;
  }

 private:
  struct Point {
    double tick;
    double value;
  };

  bool cosine_;
  std::vector<Point> points_;
};

}  // namespace

void register_curves(Registry& registry) {
  add_scheduler<Constant>(registry, "Constant");
  add_scheduler<Linear>(registry, "Linear");
  add_scheduler<QuadraticWarmup>(registry, "mmdet.QuadraticWarmup");
  add_scheduler<Step>(registry, "Step");
  add_scheduler<MultiStep>(registry, "MultiStep");
  add_scheduler<Exponential>(registry, "Exponential");
  add_scheduler<Poly>(registry, "Poly");
  add_scheduler<CosineAnnealing>(registry, "CosineAnnealing");
  add_scheduler<CosineRestart>(registry, "CosineRestart");
  registry.add<Scheduler, OneCycle>("OneCycleLR");
}

}  // namespace keel
