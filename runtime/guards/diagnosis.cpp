#include "runtime/guards/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>

namespace keel {
namespace {

// A pointer to an autograd node, whose kind differs between releases of LibTorch.
using Operation = decltype(torch::autograd::Edge::function);

using torch::autograd::variable_list;

class Probe final : public LayerObserver {
 public:
  const std::optional<Finding>& finding() const { return finding_; }

  void note(std::string stage, std::string name) {
    if (!finding_) finding_ = {std::move(stage), std::move(name), position_};
  }

  at::Tensor observe(const Layer& layer, const at::Tensor& output) override {
    ++position_;
    if (!finding_ && !is_finite(output)) note("output", layer.path());
    watch_backward(output, layer.path());
    return output;
  }

  // The operations behind `output` that no earlier layer claimed are `owner`'s.
  void watch_backward(const at::Tensor& output, const std::string& owner) {
    std::vector<Operation> pending{output.grad_fn()};
    while (!pending.empty()) {
      const auto node = std::move(pending.back());
      pending.pop_back();
      if (!node || node->next_edges().empty() || !claimed_.insert(node).second) continue;
      node->add_post_hook(std::make_unique<torch::autograd::utils::LambdaPostHook>(
          [this, owner](const variable_list& produced, const variable_list& /*received*/) {
            ++position_;
            for (const at::Tensor& gradient : produced) {
              if (!finding_ && gradient.defined() && !is_finite(gradient)) note("gradient", owner);
            }
            return produced;
          }));
      for (const auto& edge : node->next_edges()) pending.push_back(edge.function);
    }
  }

 private:
  std::optional<Finding> finding_;
  std::int64_t position_ = 0;
  std::unordered_set<Operation> claimed_;
};

void check_inputs(const Batch& batch, Probe& probe) {
  for (const auto& [name, field] : batch.fields) {
    const bool row_per_sample = field.dim() > 0 && field.size(0) == batch.size();
    for (std::int64_t i = 0; row_per_sample && i < batch.size(); ++i) {
      if (!is_finite(field[i])) probe.note("input", fmt::format("{} of {}", name, batch.names[i]));
    }
    if (!is_finite(field)) probe.note("input", name);
  }
}

void check_losses(const Scalars& losses, Probe& probe) {
  // The total comes first in the list, and is blamed last.
  for (const auto& [name, value] : losses | std::views::drop(1)) {
    if (name.find("loss") != std::string::npos && !std::isfinite(value)) probe.note("loss", name);
  }
  if (!std::isfinite(losses.at("loss"))) probe.note("loss", "loss");
}

void measure_gradients(const Model& model, const at::Tensor& total, double loss_scale,
                       Diagnosis& diagnosis) {
  std::vector<std::string> names;
  variable_list parameters;
  for (const auto& item : model.named_parameters()) {
    if (!item->requires_grad()) continue;
    names.push_back(item.key());
    parameters.push_back(item.value());
  }
  const variable_list gradients = torch::autograd::grad({total * loss_scale}, parameters, {},
                                                        std::nullopt, false, /*allow_unused=*/true);
  double largest = -1;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const double norm = gradients[i].to(at::kDouble).norm().item<double>() / loss_scale;
    diagnosis.grad_norm = std::hypot(diagnosis.grad_norm, norm);
    if (norm > largest) diagnosis.steepest = names[i];
    largest = std::max(largest, norm);
  }
}

}  // namespace

std::string Diagnosis::text() const {
  if (!finding) {
    return fmt::format("Every layer is finite; the largest gradient is {}'s.", steepest);
  }
  const Named<std::string> phrases{{"input", "the input"},
                                   {"weights", "the weights"},
                                   {"output", "the output of"},
                                   {"loss", "the loss term"},
                                   {"gradient", "the backward pass of"}};
  return fmt::format("The first bad value is in {} {}.", phrases.at(finding->stage), finding->name);
}

Json Diagnosis::to_json() const {
  Scalars values = losses;
  values["grad_norm"] = grad_norm;
  return {{"values", scalars_to_json(values)},
          {"largest_gradient", steepest},
          {"first_bad", finding ? Json{{"stage", finding->stage},
                                       {"name", finding->name},
                                       {"position", finding->position}}
                                : Json()}};
}

Diagnosis Diagnosis::from_json(const Json& json) {
  Diagnosis diagnosis{.losses = scalars_from_json(json.at("values")),
                      .steepest = json.at("largest_gradient")};
  diagnosis.grad_norm = diagnosis.losses.at("grad_norm");
  diagnosis.losses.erase("grad_norm");
  if (const Json& bad = json.at("first_bad"); !bad.is_null()) {
    diagnosis.finding = {bad.at("stage"), bad.at("name"), bad.at("position")};
  }
  return diagnosis;
}

Diagnosis diagnose(Model& model, const Batch& batch, ForwardContext context, double loss_scale) {
  Probe probe;
  for (const auto& [name, tensor] : model.weights()) {
    if (!is_finite(tensor)) probe.note("weights", name);
  }
  check_inputs(batch, probe);

  context.statistics = nullptr;
  context.observer = &probe;
  const LossPass pass = forward_loss(model, batch.fields, context);
  Diagnosis diagnosis;
  for (const auto& [name, value] : pass.values) diagnosis.losses[name] = value.item<double>();
  check_losses(diagnosis.losses, probe);
  probe.watch_backward(pass.total, "the loss");

  measure_gradients(model, context.is_filler ? pass.total * 0 : pass.total, loss_scale, diagnosis);
  diagnosis.finding = probe.finding();
  return diagnosis;
}

}  // namespace keel
