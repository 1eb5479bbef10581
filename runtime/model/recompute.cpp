#include "runtime/model/recompute.h"

#include <unordered_set>

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

variable_list learners_among(variable_list tensors) {
  std::erase_if(tensors, [](const at::Tensor& tensor) { return !tensor.requires_grad(); });
  return tensors;
}

// A tensor that the segment captured would show as a further leaf of the graph.
void require_only_leaves(const at::Tensor& output, const variable_list& sources,
                         const std::string& owner) {
  std::vector<const torch::autograd::Node*> pending{output.grad_fn().get()};
  std::unordered_set<const torch::autograd::Node*> seen{nullptr};
  while (!pending.empty()) {
    const torch::autograd::Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    for (const auto& edge : node->next_edges()) pending.push_back(edge.function.get());
    const auto* leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(node);
    if (!leaf || std::ranges::any_of(sources, [&](const at::Tensor& source) {
          return source.is_same(leaf->variable);
        })) {
      continue;
    }
    throw InternalError(
        "internal error: under activation checkpointing, {} uses a tensor that needs a gradient, "
        "and "
        "is neither its input nor its weight",
        owner);
  }
}

struct Rerun : torch::CustomClassHolder {
  Segment segment;
  ForwardContext context;
  variable_list weights;
  std::string owner;
};

struct Recomputed : torch::autograd::Function<Recomputed> {
  // `sources` are the inputs and then the weights.
  static at::Tensor forward(AutogradContext* node, at::TensorList sources, const Rerun& first) {
    auto rerun = c10::make_intrusive<Rerun>(first);
    rerun->context.statistics = nullptr;
    rerun->context.recomputes = false;
    node->saved_data["rerun"] = c10::IValue::make_capsule(std::move(rerun));
    const at::TensorList inputs = sources.slice(0, sources.size() - first.weights.size());
    node->save_for_backward(inputs.vec());
    node->set_materialize_grads(false);
    return first.segment(inputs, first.context);
  }

  static variable_list backward(AutogradContext* node, variable_list gradients) {
    const auto rerun =
        c10::static_intrusive_pointer_cast<Rerun>(node->saved_data["rerun"].toCapsule());
    variable_list sources = node->get_saved_variables();
    for (at::Tensor& kept : sources) kept = kept.detach().set_requires_grad(kept.requires_grad());
    at::Tensor output;
    {
      const at::AutoGradMode with_graph(true);
      const AutocastScope autocast(rerun->context.compute);
      output = rerun->segment(sources, rerun->context);
    }
    sources.insert(sources.end(), rerun->weights.begin(), rerun->weights.end());

    variable_list results(sources.size() + 1);
    if (!gradients[0].defined() || !output.requires_grad()) return results;
    require_only_leaves(output, sources, rerun->owner);
    const variable_list found =
        torch::autograd::grad({output}, learners_among(sources), gradients, {},
                              /*create_graph=*/false, /*allow_unused=*/true);
    for (std::size_t i = 0, next = 0; i < sources.size(); ++i) {
      if (sources[i].requires_grad()) results[i] = found[next++];
    }
    return results;
  }
};

}  // namespace

at::Tensor run_segment(const Layer& owner, std::vector<at::Tensor> inputs,
                       const ForwardContext& context, const Segment& segment) {
  if (!at::GradMode::is_enabled()) return segment(inputs, context);
  Rerun rerun;
  if (context.recomputes) rerun.weights = learners_among(owner.parameters());
  if (!context.recomputes || (rerun.weights.empty() && learners_among(inputs).empty())) {
    // With aliases, the segment's gradients for its inputs are summed apart from others, as they
    // are under activation checkpointing. So the rounding is the same with and without it.
    for (at::Tensor& input : inputs) input = input.alias();
    return segment(inputs, context);
  }
  rerun.segment = segment;
  rerun.context = context;
  rerun.owner = owner.path();
  inputs.insert(inputs.end(), rerun.weights.begin(), rerun.weights.end());
  return Recomputed::apply(at::TensorList(inputs), rerun);
}

}  // namespace keel
