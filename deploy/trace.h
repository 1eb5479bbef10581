// Records the ATen operators that a function runs.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <ATen/core/ivalue.h>

#include "runtime/core/tensors.h"

namespace keel::deploy {

/// The function cannot be written as a graph for the inputs that it was tried on.
class Untraceable : public Error {
 public:
  explicit Untraceable(const std::string& reason) : Error(Fault::input, reason) {}
};

struct Trace {
  /// One state of a tensor. An operator that works in place makes a new one.
  struct Value {
    c10::ScalarType dtype;
    std::vector<std::int64_t> shape;
    /// Its contents, if those of the inputs play no part in them.
    at::Tensor known{};
    /// An input's or a weight's.
    std::string name{};
  };
  struct Argument {
    /// The places in `values` of a tensor, or of a list of them.
    std::vector<std::size_t> tensors{};
    /// Any other argument.
    c10::IValue plain{};
  };
  struct Step {
    /// Such as "aten::add", for its form that works in place too.
    std::string name;
    std::vector<Argument> arguments;
    std::vector<std::size_t> results{};
  };

  std::vector<Value> values;
  std::vector<Step> steps;
  Named<std::size_t> inputs;
  Named<std::size_t> outputs;
  /// False if the function has called `note_choice_by_size`.
  bool holds_for_any_size = true;
};

using Function = std::function<Fields(const Fields& inputs)>;

/// An operator that `is_wanted` is one step. Any other is recorded as the operators that it is made
/// of, if it is. Throws Untraceable.
Trace record_trace(const Function& function, const Fields& inputs, const TensorMap& weights,
                   const std::function<bool(const std::string& name)>& is_wanted);

}  // namespace keel::deploy
