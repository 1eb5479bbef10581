// The optimisers, with torch.optim's options, defaults and names for their state.

#include <cmath>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>

#include "runtime/optim/optimizer.h"

namespace keel {
namespace {

class Sgd final : public Optimizer {
 public:
  Sgd(const Options& options, const Context& context)
      : Optimizer(options, context, 0),
        rates_{options.get_or("lr", 1e-3, kNonNegative),
               options.get_or("momentum", 0.0, kFraction)},
        dampening_(options.get_or("dampening", 0.0, kFraction)),
        nesterov_(options.get_or("nesterov", false)) {
    if (nesterov_ && (rates_.momentum == 0 || dampening_ != 0)) {
      options.fail("nesterov", "needs a momentum and no dampening");
    }
    if (rates_.momentum != 0) add_slot("momentum_buffer");
  }

  Rates base_rates() const override { return rates_; }

 private:
  void apply(Update& update) const override {
    if (update.rates.momentum == 0) update.slots["momentum_buffer"].clear();
    at::_fused_sgd_(update.values, update.gradients, update.slots["momentum_buffer"],
                    update.weight_decay, update.rates.momentum, update.rates.lr, dampening_,
                    nesterov_, /*maximize=*/false, /*is_first_step=*/update.number == 1, {},
                    update.blocked);
  }

  Rates rates_;
  double dampening_;
  bool nesterov_;
};

// Kingma and Ba, 2015, "Adam: A Method for Stochastic Optimization", and Loshchilov and Hutter,
// 2019, "Decoupled Weight Decay Regularization". It matches torch.optim's Adam and AdamW.
template <bool kDecoupled>
class Adam final : public Optimizer {
 public:
  Adam(const Options& options, const Context& context)
      : Optimizer(options, context, kDecoupled ? 1e-2 : 0),
        lr_(options.get_or("lr", 1e-3, kNonNegative)),
        betas_(options.tuple<double>("betas", {0.9, 0.999}, kFraction)),
        eps_(options.get_or("eps", 1e-8, kPositive)),
        amsgrad_(options.get_or("amsgrad", false)) {
    if (betas_[0] == 1 || betas_[1] == 1) options.fail("betas", "must be below 1");
    add_slot("exp_avg");
    add_slot("exp_avg_sq");
    if (amsgrad_) add_slot("max_exp_avg_sq");
  }

  Rates base_rates() const override { return {lr_, betas_[0]}; }

 private:
  void apply(Update& update) const override {
    const Tensors steps(update.values.size(),
                        at::full({}, update.number, update.values[0].options().dtype(at::kFloat)));
    const Tensors maxima = update.slots["max_exp_avg_sq"];
    constexpr auto kKernel =
        kDecoupled ? at::_ops::_fused_adamw_::call : at::_ops::_fused_adam_::call;
    kKernel(update.values, update.gradients, update.slots.at("exp_avg"),
            update.slots.at("exp_avg_sq"), maxima, steps, update.rates.lr, update.rates.momentum,
            betas_[1], update.weight_decay, eps_, amsgrad_, /*maximize=*/false, {}, update.blocked);
  }

  double lr_;
  std::vector<double> betas_;
  double eps_;
  bool amsgrad_;
};

// Zeiler, 2012, "ADADELTA: An Adaptive Learning Rate Method". It matches torch.optim.Adadelta.
class Adadelta final : public Optimizer {
 public:
  Adadelta(const Options& options, const Context& context)
      : Optimizer(options, context, 0),
        lr_(options.get_or("lr", 1.0, kNonNegative)),
        rho_(options.get_or("rho", 0.9, kFraction)),
        eps_(options.get_or("eps", 1e-6, kPositive)) {
    add_slot("square_avg");
    add_slot("acc_delta");
  }

  Rates base_rates() const override { return {lr_, 0}; }

 private:
  void apply(Update& update) const override {
    if (update.values[0].is_cpu() && update.values[0].scalar_type() == at::kFloat) {
      if (update.blocked.item<float>() != 0) return;
      for (std::size_t i = 0; i < update.values.size(); ++i) apply_in_one_pass(update, i);
      return;
    }
    const at::Tensor memory = update.if_open(rho_, 1);
    const Tensors gradients = update.open_gradients();
    const Tensors& squares = update.slots.at("square_avg");
    const Tensors& moves = update.slots.at("acc_delta");
    accumulate(squares, gradients, memory);
    const Tensors deltas = root(moves);
    at::_foreach_div_(deltas, root(squares));
    at::_foreach_mul_(deltas, gradients);
    accumulate(moves, deltas, memory);
    at::_foreach_add_(update.values, deltas, -update.rates.lr);
  }

  // ATen has no fused form. A parameter, its gradient and its slots are dense and laid out alike.
  void apply_in_one_pass(const Update& update, std::size_t parameter) const {
    const auto data = [&](const Tensors& list) { return list[parameter].data_ptr<float>(); };
    float* values = data(update.values);
    const float* gradients = data(update.gradients);
    float* squares = data(update.slots.at("square_avg"));
    float* moves = data(update.slots.at("acc_delta"));
    const auto lr = static_cast<float>(update.rates.lr);
    const auto decay = static_cast<float>(update.weight_decay);
    const auto kept = static_cast<float>(rho_);
    const auto added = static_cast<float>(1 - rho_);
    const auto eps = static_cast<float>(eps_);
    at::parallel_for(0, update.values[parameter].numel(), at::internal::GRAIN_SIZE,
                     [=](std::int64_t begin, std::int64_t end) {
                       for (std::int64_t i = begin; i < end; ++i) {
                         const float gradient = gradients[i] + decay * values[i];
                         squares[i] = kept * squares[i] + added * gradient * gradient;
                         const float delta =
                             std::sqrt((moves[i] + eps) / (squares[i] + eps)) * gradient;
                         moves[i] = kept * moves[i] + added * delta * delta;
                         values[i] -= lr * delta;
                       }
                     });
  }

  void accumulate(const Tensors& mean_squares, const Tensors& values,
                  const at::Tensor& memory) const {
    at::_foreach_mul_(mean_squares, memory);
    at::_foreach_addcmul_(mean_squares, values, values, 1 - rho_);
  }

  Tensors root(const Tensors& mean_squares) const {
    Tensors result = at::_foreach_add(mean_squares, eps_);
    at::_foreach_sqrt_(result);
    return result;
  }

  double lr_;
  double rho_;
  double eps_;
};

// Tieleman and Hinton, 2012, "Lecture 6.5: RMSProp". It matches torch.optim.RMSprop.
class RmsProp final : public Optimizer {
 public:
  RmsProp(const Options& options, const Context& context)
      : Optimizer(options, context, 0),
        rates_{options.get_or("lr", 1e-2, kNonNegative),
               options.get_or("momentum", 0.0, kFraction)},
        alpha_(options.get_or("alpha", 0.99, kFraction)),
        eps_(options.get_or("eps", 1e-8, kPositive)) {
    options.supports_only("centered", "false");
    add_slot("square_avg");
    if (rates_.momentum != 0) add_slot("momentum_buffer");
  }

  Rates base_rates() const override { return rates_; }

 private:
  void apply(Update& update) const override {
    const Tensors steps = update.open_gradients();
    const Tensors& squares = update.slots.at("square_avg");
    at::_foreach_mul_(squares, update.if_open(alpha_, 1));
    at::_foreach_addcmul_(squares, steps, steps, 1 - alpha_);
    const Tensors roots = at::_foreach_sqrt(squares);
    at::_foreach_add_(roots, eps_);
    at::_foreach_div_(steps, roots);
    const Tensors* momenta = update.slots.find("momentum_buffer");
    if (momenta) {
      at::_foreach_mul_(*momenta, update.if_open(update.rates.momentum, 1));
      at::_foreach_add_(*momenta, steps);
    }
    at::_foreach_sub_(update.values, at::_foreach_mul(momenta ? *momenta : steps,
                                                      update.if_open(update.rates.lr, 0)));
  }

  Rates rates_;
  double alpha_;
  double eps_;
};

}  // namespace

void register_optimizers(Registry& registry) {
  registry.add<Optimizer, Sgd>("SGD");
  registry.add<Optimizer, Adam<false>>("Adam");
  registry.add<Optimizer, Adam<true>>("AdamW");
  registry.add<Optimizer, Adadelta>("Adadelta");
  registry.add<Optimizer, RmsProp>("RMSprop");
}

}  // namespace keel
