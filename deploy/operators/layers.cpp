// The operators that layers are made of.
#include <ATen/ATen.h>

#include "deploy/translation.h"

namespace keel::deploy {
namespace {

// A height and a width, which ATen also takes as one number.
Integers both_sides(const Call& c, std::size_t i) {
  return {c.integers(i).front(), c.integers(i).back()};
}

Integers all_margins(const Call& c, std::size_t i) {
  const Integers sides = both_sides(c, i);
  return {sides[0], sides[1], sides[0], sides[1]};
}

Name convolve(const Call& c, const char* type, Attributes attributes) {
  attributes["strides"] = both_sides(c, 3);
  attributes["pads"] = all_margins(c, 4);
  attributes["group"] = c.integer(6);
  Names inputs{c.tensor(0), c.tensor(1)};
  if (c.has(2)) inputs.push_back(c.tensor(2));
  return c.graph.add(type, inputs, attributes);
}

Name pool(const Call& c, const char* type, Attributes attributes) {
  attributes["kernel_shape"] = both_sides(c, 1);
  attributes["strides"] = both_sides(c, c.integers(2).empty() ? 1 : 2);
  attributes["pads"] = all_margins(c, 3);
  return c.graph.add(type, {c.tensor(0)}, attributes);
}

// [count, length]: the weights with which each bin of an adaptive pooling averages one axis.
Name bin_weights(Graph& g, const Name& length, const Name& count) {
  const Name start = g.add("Mul", {g.unsqueeze(g.count_to(count), {1}), length});
  const Name place = g.add("Mul", {g.count_to(length), count});
  const Name is_inside = g.add("And", {g.add("Greater", {g.add("Add", {place, count}), start}),
                                       g.add("Less", {place, g.add("Add", {start, length})})});
  const Name ones = g.cast(is_inside, at::kFloat);
  return g.add("Div", {ones, g.add("ReduceSum", {ones, g.integers({1})})});
}

Name pool_adaptively(const Call& c) {
  Graph& g = c.graph;
  const Names bins = c.numbers(1);
  if (bins == Names(2, g.integers({1}))) return g.add("GlobalAveragePool", {c.tensor(0)});
  const Names sizes = c.sizes_of(0);
  const Name rows = g.add("MatMul", {bin_weights(g, sizes[2], bins[0]), c.tensor(0)});
  return g.add("MatMul", {rows, g.add("Transpose", {bin_weights(g, sizes[3], bins[1])})});
}

Name resize(const Call& c, const std::string& mode) {
  const Names sizes = c.sizes_of(0);
  const Name shape = c.graph.concat({sizes[0], sizes[1], c.result_size(2), c.result_size(3)});
  std::string rule = "asymmetric";
  if (mode != "nearest") rule = c.flag(2) ? "align_corners" : "half_pixel";
  return c.graph.add(
      "Resize", {c.tensor(0), "", "", shape},
      {{"mode", mode}, {"coordinate_transformation_mode", rule}, {"nearest_mode", "floor"}});
}

Name weight_or_ones(const Call& c, std::size_t i, at::IntArrayRef shape) {
  return c.has(i) ? c.tensor(i) : c.graph.constant(at::ones(shape));
}

Name normalize_groups(const Call& c) {
  Graph& g = c.graph;
  const std::int64_t groups = c.integer(1);
  const Name normal = g.add("InstanceNormalization",
                            {g.add("Reshape", {c.tensor(0), g.integers({0, groups, -1})}),
                             g.constant(at::ones({groups})), g.constant(at::zeros({groups}))},
                            {{"epsilon", c.real(4)}});
  Name x = g.add("Reshape", {normal, g.concat(c.sizes_of(0))});
  Integers by_channel(c.rank(0) - 1, 1);
  by_channel[0] = -1;
  for (const auto& [i, type] : {std::pair{2, "Mul"}, {3, "Add"}}) {
    if (c.has(i)) x = g.add(type, {x, g.add("Reshape", {c.tensor(i), g.integers(by_channel)})});
  }
  return x;
}

// One layer in both directions, from a state of zeros.
Name run_lstm(const Call& c) {
  if (!c.flag(3) || c.integer(4) != 1 || !c.flag(7) || c.flag(8)) c.refuse("of that shape");
  Graph& g = c.graph;
  // ATen's gates are input, forget, cell and output. ONNX has the output second.
  const auto weight = [&](std::size_t kind) {
    const auto of_direction = [&](std::size_t first) {
      const std::vector<at::Tensor> gates = c.value(2, first + kind).known.chunk(4);
      return at::cat({gates[0], gates[3], gates[1], gates[2]});
    };
    return at::stack({of_direction(0), of_direction(4)});
  };
  const Name steps = g.add("LSTM",
                           {c.tensor(0), g.constant(weight(0)), g.constant(weight(1)),
                            g.constant(at::cat({weight(2), weight(3)}, 1))},
                           {{"direction", "bidirectional"}, {"hidden_size", weight(1).size(2)}});
  return g.add("Reshape", {g.add("Transpose", {steps}, {{"perm", Integers{0, 2, 1, 3}}}),
                           g.integers({0, 0, -1})});
}

void add_products(Operators& operators) {
  operators.add({"conv2d"}, [](const Call& c) {
    return convolve(c, "Conv", {{"dilations", both_sides(c, 5)}});
  });
  operators.add({"conv_transpose2d"}, [](const Call& c) {
    return convolve(c, "ConvTranspose",
                    {{"output_padding", both_sides(c, 5)}, {"dilations", both_sides(c, 7)}});
  });
  operators.add({"linear"}, [](const Call& c) {
    Graph& g = c.graph;
    const Trace::Value& weight = c.value(1);
    const Name turned = weight.name.empty() ? g.add("Transpose", {c.tensor(1)})
                                            : g.constant(weight.known.t(), weight.name + ".T");
    const Name product = g.add("MatMul", {c.tensor(0), turned});
    return c.has(2) ? g.add("Add", {product, c.tensor(2)}) : product;
  });
  operators.add({"matmul", "bmm", "mm"},
                [](const Call& c) { return c.graph.add("MatMul", {c.tensor(0), c.tensor(1)}); });
  operators.add({"baddbmm"}, [](const Call& c) {
    if (c.real(3) != 1 || c.real(4) != 1) c.refuse("with factors");
    return c.graph.add("Add", {c.graph.add("MatMul", {c.tensor(1), c.tensor(2)}), c.tensor(0)});
  });
  operators.add({"lstm"}, run_lstm);
}

void add_norms(Operators& operators) {
  operators.add({"batch_norm"}, [](const Call& c) {
    if (c.flag(5)) c.refuse("that takes its statistics from the batch");
    const Name bias = c.has(2) ? c.tensor(2) : c.graph.constant(at::zeros(c.value(3).shape));
    return c.graph.add(
        "BatchNormalization",
        {c.tensor(0), weight_or_ones(c, 1, c.value(3).shape), bias, c.tensor(3), c.tensor(4)},
        {{"epsilon", c.real(7)}});
  });
  operators.add({"layer_norm"}, [](const Call& c) {
    Names inputs{c.tensor(0), weight_or_ones(c, 2, c.integers(1))};
    if (c.has(3)) inputs.push_back(c.tensor(3));
    return c.graph.add("LayerNormalization", inputs,
                       {{"axis", -std::ssize(c.integers(1))}, {"epsilon", c.real(4)}});
  });
  operators.add({"group_norm"}, normalize_groups);
}

}  // namespace

void add_layers(Operators& operators) {
  operators.add({"max_pool2d"}, [](const Call& c) {
    return pool(c, "MaxPool",
                {{"dilations", both_sides(c, 4)}, {"ceil_mode", c.flag(5) ? 1L : 0L}});
  });
  operators.add({"avg_pool2d"}, [](const Call& c) {
    if (c.has(6)) c.refuse("with its own divisor");
    return pool(c, "AveragePool",
                {{"ceil_mode", c.flag(4) ? 1L : 0L}, {"count_include_pad", c.flag(5) ? 1L : 0L}});
  });
  operators.add({"adaptive_avg_pool2d"}, pool_adaptively);
  for (const auto& [name, mode] : {std::pair{"upsample_nearest2d", "nearest"},
                                   {"upsample_bilinear2d", "linear"},
                                   {"upsample_bicubic2d", "cubic"}}) {
    operators.add({name}, [mode](const Call& c) { return resize(c, mode); });
  }
  operators.add({"grid_sampler", "grid_sampler_2d"}, [](const Call& c) {
    constexpr std::array kModes{"bilinear", "nearest", "bicubic"};
    constexpr std::array kPaddings{"zeros", "border", "reflection"};
    return c.graph.add("GridSample", {c.tensor(0), c.tensor(1)},
                       {{"mode", kModes.at(c.integer(2))},
                        {"padding_mode", kPaddings.at(c.integer(3))},
                        {"align_corners", c.flag(4) ? 1L : 0L}});
  });
  add_products(operators);
  add_norms(operators);
}

}  // namespace keel::deploy
