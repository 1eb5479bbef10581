// The operators that make tensors, or move their elements without computing.
#include <algorithm>
#include <limits>
#include <numeric>

#include "deploy/translation.h"

namespace keel::deploy {
namespace {

constexpr std::int64_t kNoEnd = std::numeric_limits<std::int32_t>::max();

// Puts `sizes` in place of the axes from `first` to `last`.
Name reshape_axes(const Call& c, std::int64_t first, std::int64_t last, const Names& sizes) {
  Names shape = c.sizes_of(0);
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last + 1), sizes.begin(),
               sizes.end());
  return c.graph.add("Reshape", {c.tensor(0), c.graph.concat(shape)});
}

Name transposed(const Call& c, std::int64_t first, std::int64_t second) {
  Integers order(c.rank(0));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first], order[second]);
  return c.graph.add("Transpose", {c.tensor(0)}, {{"perm", order}});
}

// RGB that is turned to BGR for the pipeline's sake is often turned back at once.
Name flip(const Call& c) {
  Graph& g = c.graph;
  const Integers axes = c.integers(1);
  const auto each = [&](std::int64_t value) { return g.integers(Integers(axes.size(), value)); };
  const Names inputs{c.tensor(0), each(-1), each(-kNoEnd), g.integers(axes), each(-1)};
  const Graph::Node* source = g.source_of(inputs[0]);
  const bool undoes =
      source && source->type == "Slice" &&
      std::ranges::equal(std::span(source->inputs).subspan(1), std::span(inputs).subspan(1));
  return undoes ? source->inputs[0] : g.add("Slice", inputs);
}

Name roll(const Call& c) {
  Graph& g = c.graph;
  Name x = c.tensor(0);
  for (std::size_t i = 0; const std::int64_t axis : c.integers(2)) {
    const Name cut = g.integers({-c.integers(1)[i++]});
    x = g.concat(
        {g.slice(x, axis, cut, g.integers({kNoEnd})), g.slice(x, axis, g.integers({0}), cut)},
        axis);
  }
  return x;
}

// ATen lists the margins from the last axis on, in pairs. ONNX lists all starts, and then all ends.
Name pad(const Call& c) {
  const Names margins = c.numbers(1);
  const std::int64_t rank = c.rank(0);
  Names pads(2 * rank, c.graph.integers({0}));
  for (std::int64_t i = 0; i < std::ssize(margins); ++i)
    pads[rank - 1 - i / 2 + i % 2 * rank] = margins[i];
  return c.graph.add("Pad", {c.tensor(0), c.graph.concat(pads), c.as_result(2)});
}

Names split(const Call& c) {
  Names sizes(c.result_count());
  for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = c.result_size(c.axis(2), i);
  return c.graph.add_many("Split", {c.tensor(0), c.graph.concat(sizes)}, {{"axis", c.axis(2)}},
                          sizes.size());
}

Name select(const Call& c, std::int64_t axis, const Name& places) {
  return c.graph.add("Gather", {c.tensor(0), places}, {{"axis", axis}});
}

void add_factories(Operators& operators) {
  // Its forms have an end, a start before that, and a step after it, and then four options.
  operators.add({"arange"}, [](const Call& c) {
    const std::size_t count = c.argument_count() - 4;
    const c10::ScalarType dtype = c.result().dtype;
    return c.graph.add("Range", {count > 1 ? c.as_result(0) : c.graph.scalar(0, dtype),
                                 c.as_result(count > 1 ? 1 : 0),
                                 count > 2 ? c.as_result(2) : c.graph.scalar(1, dtype)});
  });
  const auto add_filled = [&](const std::string& name, std::optional<int> value) {
    const auto fill = [value](const Call& c, const Names& shape, std::size_t place_of_value) {
      return c.graph.fill(
          value ? c.graph.scalar(*value, c.result().dtype) : c.as_result(place_of_value),
          c.graph.concat(shape));
    };
    operators.add({name}, [=](const Call& c) { return fill(c, c.numbers(0), 1); });
    operators.add({"new_" + name}, [=](const Call& c) { return fill(c, c.numbers(1), 2); });
    operators.add({name + "_like"}, [=](const Call& c) { return fill(c, c.sizes_of(0), 1); });
  };
  add_filled("zeros", 0);
  add_filled("ones", 1);
  add_filled("full", std::nullopt);
  // ATen subtracts from a number by filling a new tensor with it.
  operators.add({"empty_like"}, *operators.find("aten::zeros_like"));
  operators.add({"fill"}, [](const Call& c) {
    return c.graph.fill(c.as_result(1), c.graph.concat(c.sizes_of(0)));
  });
}

void add_reshaping(Operators& operators) {
  operators.add({"view", "reshape", "_unsafe_view"},
                [](const Call& c) { return reshape_axes(c, 0, c.rank(0) - 1, c.numbers(1)); });
  operators.add({"flatten"}, [](const Call& c) {
    return reshape_axes(c, c.axis(1), c.axis(2), {c.graph.integers({-1})});
  });
  operators.add({"unflatten"},
                [](const Call& c) { return reshape_axes(c, c.axis(1), c.axis(1), c.numbers(2)); });
  operators.add({"unsqueeze"},
                [](const Call& c) { return c.graph.unsqueeze(c.tensor(0), {c.integer(1)}); });
  operators.add({"squeeze"}, [](const Call& c) {
    if (!c.has(1) || !c.fixed(1).isInt()) c.refuse("without one axis");
    const bool does_nothing = std::ssize(c.result().shape) == c.rank(0);
    return does_nothing ? c.tensor(0) : c.graph.squeeze(c.tensor(0), {c.axis(1)});
  });
  operators.add({"permute"}, [](const Call& c) {
    Integers order = c.integers(1);
    for (std::int64_t& axis : order) axis = (axis + c.rank(0)) % c.rank(0);
    return c.graph.add("Transpose", {c.tensor(0)}, {{"perm", order}});
  });
  operators.add({"transpose"}, [](const Call& c) { return transposed(c, c.axis(1), c.axis(2)); });
  operators.add({"t"}, [](const Call& c) { return transposed(c, 0, c.rank(0) - 1); });
  // A size that is to stay is -1 in ATen, and 1 in ONNX.
  operators.add({"expand"}, [](const Call& c) {
    Names sizes = c.numbers(1);
    std::ranges::replace(sizes, c.graph.integers({-1}), c.graph.integers({1}));
    return c.graph.add("Expand", {c.tensor(0), c.graph.concat(sizes)});
  });
  operators.add({"repeat"}, [](const Call& c) {
    const Names counts = c.numbers(1);
    const Name x =
        c.graph.add("Expand", {c.tensor(0), c.graph.integers(Integers(counts.size(), 1))});
    return c.graph.add("Tile", {x, c.graph.concat(counts)});
  });
}

}  // namespace

void add_movements(Operators& operators) {
  operators.add({"cat"}, [](const Call& c) { return c.graph.concat(c.tensors(0), c.axis(1)); });
  operators.add({"stack"}, [](const Call& c) {
    Names parts = c.tensors(0);
    for (Name& part : parts) part = c.graph.unsqueeze(part, {c.integer(1)});
    return c.graph.concat(parts, c.integer(1));
  });
  operators.add({"slice"}, [](const Call& c) {
    Graph& g = c.graph;
    return g.add("Slice", {c.tensor(0), c.has(2) ? c.number(2) : g.integers({0}),
                           c.has(3) ? c.number(3) : g.integers({kNoEnd}), g.integers({c.axis(1)}),
                           c.number(4)});
  });
  operators.add({"narrow"}, [](const Call& c) {
    Graph& g = c.graph;
    const Name zero = g.integers({0});
    const Name rest = c.number(2) == zero
                          ? c.tensor(0)
                          : g.slice(c.tensor(0), c.axis(1), c.number(2), g.integers({kNoEnd}));
    return g.slice(rest, c.axis(1), zero, c.number(3));
  });
  operators.add({"select"},
                [](const Call& c) { return select(c, c.axis(1), c.as(2, c10::kLong)); });
  operators.add({"index_select"}, [](const Call& c) { return select(c, c.axis(1), c.tensor(2)); });
  operators.add({"embedding"}, [](const Call& c) { return select(c, 0, c.tensor(1)); });
  operators.add({"unbind"}, [](const Call& c) {
    Names parts(c.result_count());
    for (std::int64_t i = 0; Name& part : parts)
      part = select(c, c.axis(1), c.graph.scalar(i++, c10::kLong));
    return parts;
  });
  operators.add({"gather"}, [](const Call& c) {
    return c.graph.add("GatherElements", {c.tensor(0), c.tensor(2)}, {{"axis", c.axis(1)}});
  });
  operators.add({"split", "split_with_sizes", "chunk"}, split);
  operators.add({"flip"}, flip);
  operators.add({"roll"}, roll);
  operators.add({"constant_pad_nd"}, pad);
  add_factories(operators);
  add_reshaping(operators);
}

}  // namespace keel::deploy
