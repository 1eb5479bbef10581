#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/config/registry.h"
#include "runtime/core/state.h"
#include "runtime/optim/parameter_groups.h"
#include "runtime/optim/rates.h"

namespace keel {

/// An update rule and its state, which starts as zeros.
class Optimizer {
 public:
  static constexpr std::string_view kKind = "optimizer";
  struct Context {
    const std::vector<Parameter>& parameters;
  };

  virtual ~Optimizer() = default;

  /// The configured learning rate and momentum. For Adam the momentum is the first beta. It is zero
  /// if there is none to schedule.
  virtual Rates base_rates() const = 0;
  /// Updates each parameter group at the rates of the same index, unless `blocked`, one bool on the
  /// device, is true. Once the caller learns that the step was not blocked, it calls
  /// `count_update`.
  void step(std::span<const ParameterGroup> groups, std::span<const Rates> rates,
            const at::Tensor& blocked);
  void count_update() { ++updates_; }

  State save() const;
  void restore(const State& state);

 protected:
  using Tensors = std::vector<at::Tensor>;

  /// One group's share of a step.
  struct Update {
    Tensors values;
    Tensors gradients;
    Named<Tensors> slots;
    Rates rates;
    double weight_decay;
    /// The number of this update, from 1.
    std::int64_t number;
    /// 0 or 1 in float32, as the fused kernels take it.
    at::Tensor blocked;

    /// A rule without a fused kernel makes a blocked step change nothing through these two. The
    /// first is the gradients plus the weight decay, or zeros. The second is one of two numbers.
    Tensors open_gradients() const;
    at::Tensor if_open(double open, double otherwise) const;
  };

  Optimizer(const Options& options, const Context& context, double default_weight_decay);
  /// Keeps a tensor of this name beside every parameter.
  void add_slot(std::string_view name);
  virtual void apply(Update& update) const = 0;

 private:
  const std::vector<Parameter>& parameters_;
  double weight_decay_;
  Named<Tensors> slots_;
  std::int64_t updates_ = 0;
};

/// SGD, Adam, AdamW, Adadelta and RMSprop.
void register_optimizers(Registry& registry);

}  // namespace keel
