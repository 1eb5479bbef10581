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
  // `sources` are the input and then the weights.
  static at::Tensor forward(AutogradContext* node, at::TensorList sources, const Rerun& first) {
    auto rerun = c10::make_intrusive<Rerun>(first);
    rerun->context.statistics = nullptr;
    rerun->context.recomputes = false;
    node->saved_data["rerun"] = c10::IValue::make_capsule(std::move(rerun));
    node->save_for_backward({sources[0]});
    node->set_materialize_grads(false);
    return first.segment(sources[0], first.context);
  }

  static variable_list backward(AutogradContext* node, variable_list gradients) {
    const auto rerun =
        c10::static_intrusive_pointer_cast<Rerun>(node->saved_data["rerun"].toCapsule());
    const at::Tensor kept = node->get_saved_variables()[0];
    variable_list sources{kept.detach().set_requires_grad(kept.requires_grad())};
    at::Tensor output;
    {
      const at::AutoGradMode with_graph(true);
      const AutocastScope autocast(rerun->context.compute);
      output = rerun->segment(sources[0], rerun->context);
    }
    sources.insert(sources.end(), rerun->weights.begin(), rerun->weights.end());

    variable_list results(sources.size() + 1);
    if (!gradients[0].defined() || !output.requires_grad()) return results;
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

at::Tensor run_segment(const Layer& owner, const at::Tensor& input, const ForwardContext& context,
                       const Segment& segment) {
  if (!at::GradMode::is_enabled()) return segment(input, context);
  // With an alias, the segment's gradients for its input are summed apart from others, as when it
  // is run again, so both ways round alike.
  if (!context.recomputes) return segment(input.alias(), context);
  Rerun rerun;
  rerun.segment = segment;
  rerun.context = context;
  rerun.weights = learners_among(owner.parameters());
  variable_list sources{input};
  sources.insert(sources.end(), rerun.weights.begin(), rerun.weights.end());
  return Recomputed::apply(at::TensorList(sources), rerun);
}

}  // namespace keel
