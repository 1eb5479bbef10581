// C++ reads a tensor's sizes as plain numbers, so a trace does not say where its numbers came from.
// The model is therefore traced on inputs of several shapes. A number that differs between the
// traces is then written as a formula of the sizes of earlier tensors, which gives it in all of
// them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "deploy/graph.h"

namespace keel::deploy {

/// The value of one number in each trace.
using Readings = std::vector<double>;

bool is_fixed(const Readings& readings);

class Sizes {
 public:
  /// A whole number that the graph can compute, as [1] int64.
  struct Known {
    Readings readings;
    std::function<Name()> compute;
  };

  explicit Sizes(Graph& graph) : graph_(graph) {}

  /// Later formulas may use it, unless they have an earlier one with the same readings.
  void note(Known known);

  /// The number as [1] of `dtype`, or nothing if no formula gives it. Formulas of `nearest` come
  /// first, since a number with few values, such as a remainder, may fit other sizes by chance.
  std::optional<Name> explain(const Readings& wanted, c10::ScalarType dtype,
                              const std::vector<Known>& nearest = {});

 private:
  struct Formula {
    Name name;
    c10::ScalarType dtype = c10::kLong;
  };
  using Found = std::optional<Formula>;

  Found search(const Readings& wanted, const std::vector<Known>& nearest);
  /// a * x + b.
  Found linear(const Readings& wanted, const Known& x);
  /// x / q, rounded up or down.
  Found quotient(const Readings& wanted, const Known& x);
  /// The remainder of x or of -x, plus a constant.
  Found remainder(const Readings& wanted, const Known& x);
  /// x + y, x - y, c * x * y or c * x / y.
  Found of_two(const Readings& wanted, const Known& x, const Known& y);
  Formula scaled(const Formula& x, double factor, double offset);

  Graph& graph_;
  std::vector<Known> known_;
};

}  // namespace keel::deploy
