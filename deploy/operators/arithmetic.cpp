// The operators that work on each element by itself.
#include <numbers>

#include "deploy/translation.h"

namespace keel::deploy {
namespace {

// The type in which the first two arguments are compared.
c10::ScalarType compared_type(const Call& c) {
  const c10::ScalarType own = c.value(0).dtype;
  if (c.is_tensor(1)) return c10::promoteTypes(own, c.value(1).dtype);
  return c.is_real(1) ? c10::kFloat : own;
}

Name times(const Call& c, const Name& x, double factor) {
  return factor == 1 ? x : c.graph.add("Mul", {x, c.graph.scalar(factor, c.result().dtype)});
}

Name plus(const Call& c, const Name& x, double term) {
  return c.graph.add("Add", {x, c.graph.scalar(term, c.result().dtype)});
}

Name clamped(const Call& c, const Name& low, const Name& high) {
  Name x = c.as_result(0);
  if (!low.empty()) x = c.graph.add("Max", {x, low});
  return high.empty() ? x : c.graph.add("Min", {x, high});
}

Name divide(const Call& c) {
  Graph& g = c.graph;
  const Names both{c.as_result(0), c.as_result(1)};
  if (!c.has(2)) return g.add("Div", both);
  if (c.fixed(2).toStringRef() != "floor") c.refuse("that rounds towards zero");
  if (c10::isFloatingType(c.result().dtype)) return g.add("Floor", {g.add("Div", both)});
  return g.add("Div", {g.add("Sub", {both[0], g.add("Mod", both)}), both[1]});
}

void add_activations(Operators& operators) {
  operators.add({"silu"}, [](const Call& c) {
    return c.graph.add("Mul", {c.tensor(0), c.graph.add("Sigmoid", {c.tensor(0)})});
  });
  operators.add({"gelu"}, [](const Call& c) {
    if (c.fixed(1).toStringRef() != "none") c.refuse("by tanh");
    Graph& g = c.graph;
    const Name erf = g.add("Erf", {g.add("Div", {c.tensor(0), g.scalar(std::numbers::sqrt2)})});
    return times(c, g.add("Mul", {c.tensor(0), plus(c, erf, 1)}), 0.5);
  });
  operators.add({"hardsigmoid"}, [](const Call& c) {
    return c.graph.add("HardSigmoid", {c.tensor(0)}, {{"alpha", 1.0 / 6}});
  });
  operators.add({"log_sigmoid"}, [](const Call& c) {
    Graph& g = c.graph;
    return g.add("Neg", {g.add("Softplus", {g.add("Neg", {c.tensor(0)})})});
  });
  operators.add({"hardtanh"}, [](const Call& c) {
    return c.graph.add("Clip", {c.tensor(0), c.as_result(1), c.as_result(2)});
  });
  operators.add({"leaky_relu"}, [](const Call& c) {
    return c.graph.add("LeakyRelu", {c.tensor(0)}, {{"alpha", c.real(1)}});
  });
  operators.add({"logit"}, [](const Call& c) {
    Graph& g = c.graph;
    const Name x =
        c.has(1) ? clamped(c, g.scalar(c.real(1)), g.scalar(1 - c.real(1))) : c.tensor(0);
    return g.add("Log", {g.add("Div", {x, g.add("Sub", {g.scalar(1), x})})});
  });
}

void add_logic(Operators& operators) {
  for (const auto& [name, type] : {std::pair{"eq", "Equal"},
                                   {"lt", "Less"},
                                   {"le", "LessOrEqual"},
                                   {"gt", "Greater"},
                                   {"ge", "GreaterOrEqual"}}) {
    operators.add({name}, [type](const Call& c) {
      return c.graph.add(type, {c.as(0, compared_type(c)), c.as(1, compared_type(c))});
    });
  }
  operators.add({"ne"}, [](const Call& c) {
    return c.graph.add("Not", Operators::all().find("aten::eq")->operator()(c));
  });
  for (const auto& [name, type] : {std::pair{"and", "And"}, {"or", "Or"}, {"not", "Not"}}) {
    operators.add({fmt::format("bitwise_{}", name), fmt::format("logical_{}", name)},
                  [type](const Call& c) {
                    if (c.result().dtype != c10::kBool) c.refuse("on integers");
                    Names inputs{c.as_result(0)};
                    if (c.has(1)) inputs.push_back(c.as_result(1));
                    return c.graph.add(type, inputs);
                  });
  }
  operators.add({"where"}, [](const Call& c) {
    if (!c.has(1)) c.refuse("that lists places");
    return c.graph.add("Where", {c.tensor(0), c.as_result(1), c.as_result(2)});
  });
  operators.add({"masked_fill"}, [](const Call& c) {
    return c.graph.add("Where", {c.tensor(1), c.as_result(2), c.tensor(0)});
  });
}

}  // namespace

void add_arithmetic(Operators& operators) {
  for (const auto& [name, type] : {std::pair{"abs", "Abs"},
                                   {"ceil", "Ceil"},
                                   {"cos", "Cos"},
                                   {"exp", "Exp"},
                                   {"floor", "Floor"},
                                   {"hardswish", "HardSwish"},
                                   {"log", "Log"},
                                   {"neg", "Neg"},
                                   {"reciprocal", "Reciprocal"},
                                   {"relu", "Relu"},
                                   {"sigmoid", "Sigmoid"},
                                   {"sin", "Sin"},
                                   {"sqrt", "Sqrt"},
                                   {"tanh", "Tanh"}}) {
    operators.add({name}, [type](const Call& c) { return c.graph.add(type, {c.as_result(0)}); });
  }
  for (const auto& [name, type] :
       {std::pair{"mul", "Mul"}, {"pow", "Pow"}, {"minimum", "Min"}, {"maximum", "Max"}}) {
    operators.add({name}, [type](const Call& c) {
      return c.graph.add(type, {c.as_result(0), c.as_result(1)});
    });
  }
  for (const auto& [name, type] : {std::pair{"add", "Add"}, {"sub", "Sub"}}) {
    operators.add({name}, [type](const Call& c) {
      return c.graph.add(type, {c.as_result(0), times(c, c.as_result(1), c.real(2))});
    });
  }
  operators.add({"to"}, [](const Call& c) { return c.as_result(0); });
  operators.add({"div"}, divide);
  operators.add({"remainder"}, [](const Call& c) {
    if (c10::isFloatingType(c.result().dtype)) c.refuse("on floats");
    return c.graph.add("Mod", {c.as_result(0), c.as_result(1)});
  });
  operators.add({"addcmul"}, [](const Call& c) {
    const Name product = c.graph.add("Mul", {c.as_result(1), c.as_result(2)});
    return c.graph.add("Add", {c.as_result(0), times(c, product, c.real(3))});
  });
  operators.add({"rsqrt"}, [](const Call& c) {
    return c.graph.add("Reciprocal", {c.graph.add("Sqrt", {c.as_result(0)})});
  });
  operators.add({"log2"}, [](const Call& c) {
    return times(c, c.graph.add("Log", {c.as_result(0)}), std::numbers::log2e);
  });
  operators.add({"clamp"},
                [](const Call& c) { return clamped(c, c.as_result(1), c.as_result(2)); });
  operators.add({"clamp_min"}, [](const Call& c) { return clamped(c, c.as_result(1), {}); });
  operators.add({"clamp_max"}, [](const Call& c) { return clamped(c, {}, c.as_result(1)); });
  add_activations(operators);
  add_logic(operators);
}

}  // namespace keel::deploy
