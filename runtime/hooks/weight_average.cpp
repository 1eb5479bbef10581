#include "runtime/hooks/weight_average.h"

#include <cmath>

#include "runtime/hooks/hooks.h"

namespace keel {

namespace {

class ExponentialMovingAverage : public WeightAverage {
 public:
  ExponentialMovingAverage(const Options& options, const Context& context)
      : context_(context), momentum_(options.get_or("momentum", 2e-4, {0, 1, true})) {}

  double share(std::int64_t steps) const final {
    const double each =
        momentum_at(static_cast<double>(steps) * context_.iterations_per_step, momentum_);
    return context_.upstream_updates == 1 ? each
                                          : 1 - std::pow(1 - each, context_.upstream_updates);
  }

 private:
  virtual double momentum_at(double /*iteration*/, double final_momentum) const {
    return final_momentum;
  }

  Context context_;
  double momentum_;
};

class MomentumAnnealingEma final : public ExponentialMovingAverage {
 public:
  MomentumAnnealingEma(const Options& options, const Context& context)
      : ExponentialMovingAverage(options, context),
        gamma_(options.get_or("gamma", 100.0, kPositive)) {}

 private:
  double momentum_at(double iteration, double final_momentum) const override {
    return std::max(final_momentum, gamma_ / (gamma_ + iteration));
  }

  double gamma_;
};

class ExpMomentumEma final : public ExponentialMovingAverage {
 public:
  ExpMomentumEma(const Options& options, const Context& context)
      : ExponentialMovingAverage(options, context),
        gamma_(options.get_or("gamma", 2000.0, kPositive)) {}

 private:
  double momentum_at(double iteration, double final_momentum) const override {
    return (1 - final_momentum) * std::exp(-(1 + iteration) / gamma_) + final_momentum;
  }

  double gamma_;
};

// Izmailov et al., 2018, "Averaging Weights Leads to Wider Optima and Better Generalization". It
// matches MMEngine's StochasticWeightAverage.
class StochasticWeightAverage final : public WeightAverage {
 public:
  StochasticWeightAverage(const Options& /*options*/, const Context& context)
      : interval_(static_cast<double>(context.interval)) {}

  double share(std::int64_t steps) const override {
    return 1 / (static_cast<double>(steps) / interval_ + 1);
  }

 private:
  double interval_;
};

}  // namespace

void register_weight_averages(Registry& registry) {
  registry.add<WeightAverage, ExponentialMovingAverage>("ExponentialMovingAverage");
  registry.add<WeightAverage, MomentumAnnealingEma>("MomentumAnnealingEMA");
  registry.add<WeightAverage, ExpMomentumEma>("ExpMomentumEMA");
  registry.add<WeightAverage, StochasticWeightAverage>("StochasticWeightAverage");
}

}  // namespace keel
