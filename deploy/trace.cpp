#include "deploy/trace.h"

#include <algorithm>
#include <map>
#include <set>

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

#include "runtime/model/tracing.h"

namespace keel::deploy {
namespace {

// Whether these run depends on how a tensor lies in memory, which a graph knows nothing of.
bool only_copies(const std::string& name) {
  static const std::set<std::string> names{"aten::alias",  "aten::clone", "aten::contiguous",
                                           "aten::detach", "aten::to",    "aten::_to_copy"};
  return names.contains(name);
}

bool is_composite(const at::RecordFunction& call) {
  const auto name = call.operator_name();
  const auto op = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  return op && op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

std::vector<at::Tensor> tensors_in(const c10::IValue& value) {
  if (value.isTensorList()) return value.toTensorVector();
  if (value.isTensor() && value.toTensor().defined()) return {value.toTensor()};
  return {};
}

// LibTorch tells it of every operator on this thread, as it starts and as it ends.
class Recorder {
 public:
  explicit Recorder(std::function<bool(const std::string&)> is_wanted)
      : is_wanted_(std::move(is_wanted)) {}

  Trace run(const Function& function, const Fields& inputs, const TensorMap& weights) {
    for (const auto& [name, input] : inputs) trace_.inputs[name] = add_value(input, {}, name);
    for (const auto& [name, weight] : weights) add_value(weight, weight, name);
    const Tracing tracing;
    for (const auto& [name, output] : observe([&] { return function(inputs); })) {
      trace_.outputs[name] = value_of(output);
    }
    if (!flaw_.empty()) throw Untraceable(flaw_);
    trace_.holds_for_any_size = tracing.holds_for_any_size();
    return std::move(trace_);
  }

 private:
  struct Binding {
    /// It keeps the address from being used again, and lets the memory go.
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
    std::size_t value;
    std::int64_t version;
  };
  /// An operator that is one step.
  struct OpenStep final : at::ObserverContext {
    Trace::Step step;
  };

  Fields observe(const std::function<Fields()>& action) {
    static thread_local Recorder* recorder = nullptr;
    recorder = this;
    const at::CallbackHandle handle = at::addThreadLocalCallback(
        at::RecordFunctionCallback(
            [](const at::RecordFunction& call) { return recorder->begin(call); },
            [](const at::RecordFunction& call, at::ObserverContext* open) {
              if (open) recorder->end(call, std::move(dynamic_cast<OpenStep&>(*open).step));
            })
            .needsInputs(true)
            .needsOutputs(true));
    const auto removal = c10::make_scope_exit([&] { at::removeCallback(handle); });
    return action();
  }

  std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction& call) {
    if (is_within_step_) return nullptr;
    std::string name = call.name();
    if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
    // What is written into fresh memory is taken as a constant, when it is first used.
    if (name == "aten::empty" || name.find("::") == std::string::npos) return nullptr;
    if (!is_wanted_(name) && !only_copies(name) && is_composite(call)) return nullptr;

    is_within_step_ = true;
    auto open = std::make_unique<OpenStep>();
    open->step.name = name;
    for (const c10::IValue& input : call.inputs()) {
      Trace::Argument& argument = open->step.arguments.emplace_back();
      for (const at::Tensor& tensor : tensors_in(input))
        argument.tensors.push_back(value_of(tensor));
      if (!input.isTensor() && !input.isTensorList()) argument.plain = input;
    }
    return open;
  }

  void end(const at::RecordFunction& call, Trace::Step step) {
    const auto leaving = c10::make_scope_exit([&] { is_within_step_ = false; });
    const bool is_known = std::ranges::all_of(step.arguments, [&](const Trace::Argument& argument) {
      return std::ranges::all_of(argument.tensors,
                                 [&](std::size_t i) { return trace_.values[i].known.defined(); });
    });
    std::vector<at::Tensor> results;
    for (const c10::IValue& output : call.outputs()) {
      std::ranges::copy(tensors_in(output), std::back_inserter(results));
    }
    if (results.empty()) {
      if (!is_known && step.name != "aten::is_same_size")
        flaw_ = fmt::format("it reads a tensor's values, with {}", step.name);
      return;
    }
    if (only_copies(step.name)) {
      const std::size_t source = step.arguments[0].tensors[0];
      if (trace_.values[source].dtype == results[0].scalar_type()) {
        bind(results[0], source);
        return;
      }
      step = {"aten::to", {step.arguments[0]}};
    }
    for (const at::Tensor& result : results) {
      step.results.push_back(add_value(result, is_known ? result.clone() : at::Tensor()));
    }
    trace_.steps.push_back(std::move(step));
  }

  void bind(const at::Tensor& tensor, std::size_t value) {
    bindings_.insert_or_assign(
        tensor.unsafeGetTensorImpl(),
        Binding{decltype(Binding::tensor)(tensor.getIntrusivePtr()), value, tensor._version()});
  }

  std::size_t add_value(const at::Tensor& tensor, at::Tensor known, std::string name = {}) {
    trace_.values.push_back(
        {tensor.scalar_type(), tensor.sizes().vec(), std::move(known), std::move(name)});
    bind(tensor, trace_.values.size() - 1);
    return trace_.values.size() - 1;
  }

  std::size_t value_of(const at::Tensor& tensor) {
    const auto found = bindings_.find(tensor.unsafeGetTensorImpl());
    if (found == bindings_.end()) return add_value(tensor, tensor.clone());
    if (found->second.version != tensor._version()) {
      flaw_ = "it writes into a tensor through a view of it";
    }
    return found->second.value;
  }

  std::function<bool(const std::string&)> is_wanted_;
  Trace trace_;
  std::map<const c10::TensorImpl*, Binding> bindings_;
  bool is_within_step_ = false;
  /// An exception must not pass through LibTorch's callbacks.
  std::string flaw_;
};

}  // namespace

Trace record_trace(const Function& function, const Fields& inputs, const TensorMap& weights,
                   const std::function<bool(const std::string&)>& is_wanted) {
  return Recorder(is_wanted).run(function, inputs, weights);
}

}  // namespace keel::deploy
