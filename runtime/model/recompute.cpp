#include "runtime/model/recompute.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

variable_list learners_among(variable_list tensors) {
  std::erase_if(tensors, [](const at::Tensor& tensor) { return !tensor.requires_grad(); });
  return tensors;
}

struct Rerun : torch::CustomClassHolder {
  Segment segment;
  ForwardContext context;
  variable_list weights;
};

struct Recomputed : torch::autograd::Function<Recomputed> {
  // `sources` are the inputs and then the weights.
  static variable_list forward(AutogradContext* node, at::TensorList sources, const Rerun& first) {
    const variable_list inputs = sources.slice(0, sources.size() - first.weights.size()).vec();
    auto rerun = c10::make_intrusive<Rerun>(first);
    rerun->context.statistics = nullptr;
    rerun->context.recomputes = false;
    node->saved_data["rerun"] = c10::IValue::make_capsule(std::move(rerun));
    node->save_for_backward(inputs);
    node->set_materialize_grads(false);
    return first.segment(inputs, first.context);
  }

  static variable_list backward(AutogradContext* node, variable_list gradients) {
    const auto rerun =
        c10::static_intrusive_pointer_cast<Rerun>(node->saved_data["rerun"].toCapsule());
    variable_list sources = node->get_saved_variables();
    for (at::Tensor& x : sources) x = x.detach().set_requires_grad(x.requires_grad());
    variable_list outputs;
    {
      const at::AutoGradMode with_graph(true);
      const AutocastScope autocast(rerun->context.compute);
      outputs = rerun->segment(sources, rerun->context);
    }
    sources.insert(sources.end(), rerun->weights.begin(), rerun->weights.end());

    variable_list roots;
    variable_list seeds;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!gradients[i].defined() || !outputs[i].requires_grad()) continue;
      roots.push_back(outputs[i]);
      seeds.push_back(gradients[i]);
    }
    variable_list results(sources.size() + 1);
    if (roots.empty()) return results;
    const variable_list found =
        torch::autograd::grad(roots, learners_among(sources), seeds, {},
                              /*create_graph=*/false, /*allow_unused=*/true);
    for (std::size_t i = 0, next = 0; i < sources.size(); ++i) {
      if (sources[i].requires_grad()) results[i] = found[next++];
    }
    return results;
  }
};

}  // namespace

std::vector<at::Tensor> run_segment(const Layer& owner, const std::vector<at::Tensor>& inputs,
                                    const ForwardContext& context, const Segment& segment) {
  if (!at::GradMode::is_enabled()) return segment(inputs, context);
  if (!context.recomputes) {
    // The segment's gradients for an input are then summed apart from others, as when it is run
    // again, so both ways round alike.
    variable_list aliases = inputs;
    for (at::Tensor& input : aliases) input = input.alias();
    return segment(aliases, context);
  }
  Rerun rerun;
  rerun.segment = segment;
  rerun.context = context;
  rerun.weights = learners_among(owner.parameters());
  variable_list sources = inputs;
  sources.insert(sources.end(), rerun.weights.begin(), rerun.weights.end());
  return Recomputed::apply(at::TensorList(sources), rerun);
}

}  // namespace keel
