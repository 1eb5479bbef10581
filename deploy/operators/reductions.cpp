// The operators that work along axes.
#include <numeric>

#include "deploy/translation.h"

namespace keel::deploy {
namespace {

// The axes and `keepdim` are the arguments `first` and the next, in the forms that have them.
Name reduce(const Call& c, const std::string& type, const Name& x, std::size_t first = 1) {
  const bool has_axes = c.argument_count() > first + 1;
  Integers axes;
  if (has_axes && c.has(first)) {
    axes = c.fixed(first).isInt() ? Integers{c.integer(first)} : c.integers(first);
  }
  if (axes.empty()) {
    axes.resize(c.rank(0));
    std::iota(axes.begin(), axes.end(), 0);
  }
  const std::int64_t keeps = has_axes && c.flag(first + 1) ? 1 : 0;
  return type == "ReduceSum" ? c.graph.add(type, {x, c.graph.integers(axes)}, {{"keepdims", keeps}})
                             : c.graph.add(type, {x}, {{"axes", axes}, {"keepdims", keeps}});
}

Name place_of(const Call& c, const char* type) {
  if (!c.has(1)) c.refuse("over all axes");
  return c.graph.add(type, {c.tensor(0)}, {{"axis", c.axis(1)}, {"keepdims", c.flag(2) ? 1L : 0L}});
}

Names top_of(const Call& c, const Name& count, std::int64_t axis, bool largest) {
  return c.graph.add_many("TopK", {c.tensor(0), count},
                          {{"axis", axis}, {"largest", largest ? 1L : 0L}}, 2);
}

}  // namespace

void add_reductions(Operators& operators) {
  for (const auto& [name, type] : {std::pair{"sum", "ReduceSum"},
                                   {"mean", "ReduceMean"},
                                   {"amax", "ReduceMax"},
                                   {"amin", "ReduceMin"},
                                   {"prod", "ReduceProd"}}) {
    operators.add({name}, [type](const Call& c) { return reduce(c, type, c.as_result(0)); });
  }
  for (const auto& [name, type] : {std::pair{"all", "ReduceMin"}, {"any", "ReduceMax"}}) {
    operators.add({name}, [type](const Call& c) {
      return c.graph.cast(reduce(c, type, c.as(0, c10::kInt)), c10::kBool);
    });
  }
  operators.add({"linalg_vector_norm", "norm"}, [](const Call& c) {
    if (c.real(1) != 2) c.refuse("of that order");
    return reduce(c, "ReduceL2", c.tensor(0), 2);
  });
  operators.add({"argmax"}, [](const Call& c) { return place_of(c, "ArgMax"); });
  operators.add({"max"}, [](const Call& c) {
    if (c.is_tensor(1)) c.refuse("of two tensors");
    Names results{reduce(c, "ReduceMax", c.tensor(0))};
    if (c.result_count() == 2) results.push_back(place_of(c, "ArgMax"));
    return results;
  });
  operators.add({"cumsum"}, [](const Call& c) {
    return c.graph.add("CumSum", {c.as_result(0), c.as(1, c10::kLong)});
  });
  operators.add({"softmax"}, [](const Call& c) {
    return c.graph.add("Softmax", {c.as_result(0)}, {{"axis", c.axis(1)}});
  });
  operators.add({"topk"},
                [](const Call& c) { return top_of(c, c.number(1), c.axis(2), c.flag(3)); });
  // Among equals, ONNX puts the earlier first, so the sort is stable.
  operators.add({"sort"}, [](const Call& c) {
    const std::size_t last = c.argument_count() - 1;
    return top_of(c, c.sizes_of(0)[c.axis(last - 1)], c.axis(last - 1), c.flag(last));
  });
  operators.add({"keel::places_of_largest"}, [](const Call& c) {
    const Name count = c.graph.add("Min", {c.number(1), c.graph.size_of(c.tensor(0), 1)});
    return top_of(c, count, 1, /*largest=*/true)[1];
  });
}

}  // namespace keel::deploy
