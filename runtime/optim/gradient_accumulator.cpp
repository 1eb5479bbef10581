#include "runtime/optim/gradient_accumulator.h"

#include <unordered_map>

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/variable.h>

#include "runtime/core/random.h"

namespace keel {

namespace {

constexpr std::size_t kMostBytesHeld = 32U << 20U;

}  // namespace

class GradientAccumulator::Arrival final : public torch::autograd::PostAccumulateGradHook {
 public:
  Arrival(GradientAccumulator& owner, std::size_t parameter)
      : owner_(owner), parameter_(parameter) {}
  void operator()(const at::Tensor& /*value*/) override { owner_.receive(parameter_); }

 private:
  GradientAccumulator& owner_;
  std::size_t parameter_;
};

GradientAccumulator::GradientAccumulator(const Parameters& parameters)
    : parameters_(parameters), holds_back_(!parameters.gradients().is_cpu()) {
  for (const Parameter& parameter : parameters.list()) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter.value,
                                                   std::make_unique<Arrival>(*this, views_.size()));
    views_.push_back(parameter.value.grad());
  }
}

GradientAccumulator::~GradientAccumulator() {
  for (const Parameter& parameter : parameters_.list()) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter.value, nullptr);
  }
}

void GradientAccumulator::backward(const at::Tensor& loss, const at::Tensor& factor) {
  // Autograd hands a parameter that has no gradient the new one, without a copy.
  if (holds_back_) {
    for (const Parameter& parameter : parameters_.list()) parameter.value.mutable_grad().reset();
  }
  try {
    loss.backward(at::empty_like(loss).copy_(factor));
    flush();
  } catch (...) {
    restore_views();
    throw;
  }
  restore_views();
}

void GradientAccumulator::receive(std::size_t parameter) {
  if (holds_back_) {
    held_.push_back(std::exchange(parameters_.list()[parameter].value.mutable_grad(), {}));
    targets_.push_back(views_[parameter]);
    held_bytes_ += held_.back().nbytes();
    if (held_bytes_ >= kMostBytesHeld) flush();
  }
  if (on_gradient) on_gradient(parameter);
}

void GradientAccumulator::flush() {
  if (held_.empty()) return;
  held_bytes_ = 0;
  at::_foreach_add_(std::exchange(targets_, {}), std::exchange(held_, {}));
}

void GradientAccumulator::restore_views() {
  held_.clear();
  targets_.clear();
  held_bytes_ = 0;
  for (std::size_t i = 0; i < views_.size(); ++i) {
    parameters_.list()[i].value.mutable_grad() = views_[i];
  }
}

// Autograd runs the latest operator that is ready, so the edges and the operators' ages decide.
std::uint64_t backward_signature(const at::Tensor& loss) {
  using torch::autograd::Node;
  if (!loss.grad_fn()) return 0;
  std::vector<const Node*> nodes{loss.grad_fn().get()};
  std::unordered_map<const Node*, std::int64_t> numbers{{nodes[0], 0}};
  RandomKey hash;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    if (const auto* leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(&node)) {
      const at::Tensor& gradient = leaf->variable.grad();
      hash = hash.fold(gradient.defined() ? gradient.storage_offset() : -1);
      continue;
    }
    hash = hash.fold(node.name())
               .fold(static_cast<std::int64_t>(nodes[0]->sequence_nr() - node.sequence_nr()));
    for (const auto& edge : node.next_edges()) {
      if (!edge.is_valid()) continue;
      const auto [entry, is_new] = numbers.try_emplace(edge.function.get(), std::ssize(nodes));
      if (is_new) nodes.push_back(entry->first);
      hash = hash.fold(entry->second);
    }
  }
  return hash.bits();
}

}  // namespace keel
