// Keel's own operators on boxes. models/ops/boxes says what they compute.
#include <ATen/ATen.h>

#include "deploy/translation.h"

namespace keel::deploy {
namespace {

Name largest_of(Graph& g, const Name& values, std::int64_t least) {
  return g.add("Max", {g.add("ReduceMax", {values}, {{"keepdims", 0L}}), g.integers({least})});
}

// ONNX's NMS wants a score for each box in each group. The boxes are sorted, so a box's score is
// its distance from the end in its own group, and 0 in the others.
Name suppress_overlaps(const Call& c) {
  Graph& g = c.graph;
  const Name zero = g.integers({0});
  const Name limit = c.number(3);
  const Name is_box = g.cast(g.add("GreaterOrEqual", {c.tensor(1), zero}), at::kLong);
  const Name count = largest_of(g, g.add("ReduceSum", {is_box, g.integers({1})}), 1);
  const Name groups = g.slice(c.tensor(1), 1, zero, count);
  const Name all_groups = g.count_to(g.add("Add", {largest_of(g, groups, 0), g.integers({1})}));
  const Name ranks = g.cast(g.add("Sub", {count, g.count_to(count)}), at::kFloat);
  const Name is_in_group = g.add("Equal", {g.unsqueeze(groups, {1}), g.unsqueeze(all_groups, {1})});
  const Name kept = g.add(
      "NonMaxSuppression",
      {g.slice(c.tensor(0), 1, zero, count), g.add("Where", {is_in_group, ranks, g.scalar(0)}),
       limit, g.constant(at::full({1}, c.real(2))), g.constant(at::full({1}, 0.5))});

  // Each row of `kept` is an image, a group and a box.
  const auto column = [&](const Name& which) {
    return g.add("Gather", {kept, which}, {{"axis", 1L}});
  };
  const Name blank =
      g.fill(g.scalar(0), g.concat({c.sizes_of(1)[0], g.add("Max", {count, limit})}));
  const Name marks = g.add("ScatterND", {blank, column(g.integers({0, 2})),
                                         g.add("Gather", {ranks, column(g.scalar(2, at::kLong))})});
  const Names best = g.add_many("TopK", {marks, limit}, {{"axis", 1L}}, 2);
  return g.add("Where",
               {g.add("Greater", {best[0], g.scalar(0)}), best[1], g.scalar(-1, at::kLong)});
}

// Every level pools a box for each region, so that no shape depends on the data. A region of
// another level gets a box of one pixel, which costs little.
Name align_regions(const Call& c) {
  Graph& g = c.graph;
  const Name boxes = g.add("Reshape", {c.tensor(1), g.integers({-1, 4})});
  const Name levels = g.add("Reshape", {c.tensor(2), g.integers({-1, 1})});
  const Names shape = c.sizes_of(2);
  const Name images = g.add("Div", {g.count_to(g.add("Mul", shape)), shape[1]});
  const std::vector<double> scales = c.fixed(3).toDoubleVector();
  Name pooled = g.scalar(0);
  for (std::int64_t level = 0; const Name& map : c.tensors(0)) {
    const Name is_own = g.add("Equal", {levels, g.scalar(level, at::kLong)});
    const Name own =
        g.add("RoiAlign",
              {map, g.add("Where", {is_own, boxes, g.constant(at::tensor({0.F, 0.F, 1.F, 1.F}))}),
               images},
              {{"spatial_scale", scales.at(level++)},
               {"output_height", c.integer(4)},
               {"output_width", c.integer(5)},
               {"sampling_ratio", c.integer(6)},
               {"coordinate_transformation_mode", c.flag(7) ? "half_pixel" : "output_half_pixel"}});
    pooled = g.add("Where", {g.unsqueeze(is_own, {2, 3}), own, pooled});
  }
  return pooled;
}

}  // namespace

void add_box_operators(Operators& operators) {
  operators.add({"keel::suppress_overlaps"}, suppress_overlaps);
  operators.add({"keel::roi_align"}, align_regions);
}

}  // namespace keel::deploy
