#include "runtime/optim/optimizer.h"

namespace keel {

Optimizer::Optimizer(const Options& options, const Context& context, double default_weight_decay)
    : parameters_(context.parameters),
      weight_decay_(options.get_or("weight_decay", default_weight_decay, kNonNegative)) {
  options.inapplicable({"foreach", "fused", "capturable"});
  options.supports_only("maximize", "false");
}

Optimizer::Tensors Optimizer::Update::open_gradients() const {
  Tensors result = at::_foreach_add(gradients, values, weight_decay);
  const at::Tensor is_blocked = blocked.to(at::kBool);
  for (const at::Tensor& gradient : result) gradient.masked_fill_(is_blocked, 0);
  return result;
}

at::Tensor Optimizer::Update::if_open(double open, double otherwise) const {
  return values[0].new_full({}, open).masked_fill_(blocked.to(at::kBool), otherwise);
}

void Optimizer::add_slot(std::string_view name) {
  for (const Parameter& parameter : parameters_) {
    slots_[name].push_back(at::zeros_like(parameter.value));
  }
}

void Optimizer::step(std::span<const ParameterGroup> groups, std::span<const Rates> rates,
                     const at::Tensor& blocked) {
  const at::NoGradGuard no_grad;
  const at::Tensor flag = blocked.to(at::kFloat);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    Update update{{}, {}, {}, rates[i], weight_decay_ * groups[i].decay_mult, updates_ + 1, flag};
    for (const std::size_t member : groups[i].members) {
      update.values.push_back(parameters_[member].value);
      update.gradients.push_back(parameters_[member].value.grad());
      for (const auto& [name, tensors] : slots_) update.slots[name].push_back(tensors[member]);
    }
    apply(update);
  }
}

State Optimizer::save() const {
  State state{{{"updates", updates_}}};
  for (const auto& [slot, tensors] : slots_) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      state.tensors[parameters_[i].name + "." + slot] = tensors[i];
    }
  }
  return state;
}

void Optimizer::restore(const State& state) {
  restore_tensors(save().tensors, state.tensors);
  updates_ = state.values.at("updates");
}

}  // namespace keel
