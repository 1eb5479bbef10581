// The kernels of instance masks and of transformers against plain forms of them, on the CPU and,
// where there is one, a GPU.
#include <algorithm>
#include <numeric>

#include "models/augment/instance_masks.h"
#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/ops/boxes/roi_align.h"
#include "models/ops/masks/packed_masks.h"
#include "models/ops/resize/deformable.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

class MaskKernels : public OnEachDevice {
 protected:
  static constexpr Size kSize{37, 45};

  Outlines random_outlines() {
    Outlines outlines(random.below(3));
    for (Outline& outline : outlines) {
      outline.resize(3 + random.below(5));
      for (Point& corner : outline) corner = {random.uniform(-5, 50), random.uniform(-5, 42)};
    }
    return outlines;
  }

  at::Tensor random_boxes(std::int64_t count) {
    const at::Tensor corners = noise({count, 2}, random, at::kDouble).abs().clamp_max(2) * 10;
    return at::cat(
        {corners, corners + 1 + noise({count, 2}, random, at::kDouble).abs().clamp_max(1) * 16}, 1);
  }

  static at::Tensor extents(std::int64_t count) {
    return at::tensor({kSize.width, kSize.height}).repeat({count, 1});
  }
};

TEST_P(MaskKernels, RunsArePooledAsRoiAlignPoolsTheirBitmaps) {
  std::vector<RunMask> masks;
  std::vector<at::Tensor> bitmaps(12);
  for (at::Tensor& bitmap : bitmaps)
    bitmap = masks.emplace_back(fill_outlines(random_outlines(), kSize)).bitmap({0, 0, kSize});
  const at::Tensor numbers = integers(0, 12, {40});
  const at::Tensor boxes = random_boxes(40);
  const at::Tensor chosen = at::stack(bitmaps).index_select(0, numbers);
  const at::Tensor exact = roi_align(chosen.unsqueeze(1).to(at::kDouble), boxes.unsqueeze(1),
                                     at::zeros({40, 1}, at::kLong), {{1}, 5, 7})
                               .squeeze(1);
  ASSERT_GT(exact.sum().item<double>(), 20);
  const PackedMasks packed{there(pack_masks(masks)), there(pack_outlines({}))};
  for (const auto dtype : {at::kDouble, at::kFloat}) {
    expect_close(
        {crop_masks(packed, there(numbers), there(boxes.to(dtype)), there(extents(40)), 5, 7)},
        {exact}, dtype);
  }
  const at::Tensor cells = subsample_masks(packed.runs, there(numbers), 9, 11, 4);
  EXPECT_TRUE(cells.cpu().equal(chosen.slice(1, 2, {}, 4).slice(2, 2, {}, 4).to(at::kBool)));
}

TEST_P(MaskKernels, PolygonsAreFilledAtTheCropsSize) {
  std::vector<Outlines> objects(20);
  std::ranges::generate(objects, [&] { return random_outlines(); });
  const at::Tensor boxes = random_boxes(20);
  const at::Tensor crops =
      crop_masks({there(pack_masks({})), there(pack_outlines(objects))}, there(at::arange(20)),
                 there(boxes), there(extents(20)), 14, 12)
          .cpu();
  ASSERT_GT(crops.sum().item<double>(), 100);
  const auto sides = boxes.accessor<double, 2>();
  for (std::int64_t i = 0; i < 20; ++i) {
    for (Outline& outline : objects[i]) {
      for (auto& [x, y] : outline) {
        x = (x - sides[i][0]) * (12 / (sides[i][2] - sides[i][0]));
        y = (y - sides[i][1]) * (14 / (sides[i][3] - sides[i][1]));
      }
    }
    EXPECT_EQ(RunMask::of_bitmap(crops[i]), fill_outlines(objects[i], {14, 12})) << i;
  }
}

TEST_P(MaskKernels, DeformableSamplingIsAWeightedGridSample) {
  const std::vector<std::int64_t> sizes{5, 7, 3, 2};
  const auto plain = [&](const Tensors& in) -> Tensors {
    const Tensors maps = in[0].split_with_sizes({35, 6}, 1);
    at::Tensor sum = in[0].new_zeros({});
    for (std::int64_t level = 0; level < 2; ++level) {
      const at::Tensor sides = at::tensor({sizes[2 * level + 1], sizes[2 * level]});
      const at::Tensor map =
          maps[level].permute({0, 2, 3, 1}).flatten(0, 1).unflatten(2, {sizes[2 * level], -1});
      const at::Tensor grid =
          (in[1].select(3, level).transpose(1, 2).flatten(0, 1) + 0.5) / sides * 2 - 1;
      const at::Tensor samples =
          at::grid_sampler(map, grid, 0, 0, false).unflatten(0, {2, 3}).permute({0, 3, 1, 4, 2});
      sum = sum + (samples * in[2].select(3, level).unsqueeze(4)).sum(3);
    }
    return {sum};
  };
  const auto own = [&](const Tensors& in) -> Tensors {
    return {sample_deformably(there(in[0]), sizes, there(in[1]), there(in[2]))};
  };
  for (const std::int64_t channels : {5, 64}) {
    for (const auto dtype : {at::kDouble, at::kFloat}) {
      const Tensors inputs{noise({2, 41, 3, channels}, random, dtype),
                           2 + 2.5 * noise({2, 9, 3, 2, 4, 2}, random, dtype),
                           noise({2, 9, 3, 2, 4}, random, dtype)};
      const at::Tensor weights = noise({2, 9, 3, channels}, random);
      expect_close(with_gradients(own, inputs, weights, false),
                   with_gradients(plain, inputs, weights, true), dtype);
    }
  }
}

TEST_P(MaskKernels, TheHungarianMatchingIsTheCheapestOfAll) {
  for (const std::int64_t candidates : {1, 3, 6}) {
    // Whole costs tie often.
    const at::Tensor costs = integers(-4, 9, {30, 6, candidates}).to(at::kDouble);
    const at::Tensor is_real = integers(0, 4, {30, 6}) > 0;
    const at::Tensor matches = match_one_to_one(there(costs), there(is_real)).cpu();
    for (std::int64_t i = 0; i < 30; ++i) {
      const at::Tensor rows = costs[i].index_select(0, is_real[i].nonzero().flatten());
      const auto table = rows.accessor<double, 2>();
      std::vector<std::int64_t> order(std::max(rows.size(0), candidates));
      std::iota(order.begin(), order.end(), 0);
      double least = INFINITY;
      for (bool more = true; more; more = std::ranges::next_permutation(order).found) {
        double total = 0;
        for (std::int64_t c = 0; c < candidates; ++c)
          total += order[c] < rows.size(0) ? table[order[c]][c] : 0;
        least = std::min(least, total);
      }
      const at::Tensor taken = matches[i].masked_select(matches[i] >= 0);
      EXPECT_EQ(std::get<0>(at::_unique(taken)).size(0), std::min(rows.size(0), candidates));
      EXPECT_TRUE(is_real[i].take(taken).all().item<bool>());
      EXPECT_EQ((costs[i].gather(0, matches[i].clamp_min(0).unsqueeze(0)) * (matches[i] >= 0))
                    .sum()
                    .item<double>(),
                least);
    }
  }
}

TEST_P(MaskKernels, TheHungarianMatchingEndsOnCostsThatAreNotFinite) {
  const at::Tensor costs = at::tensor({NAN, INFINITY, 1.0F, -INFINITY, NAN, NAN}).view({1, 2, 3});
  const at::Tensor matches =
      match_one_to_one(there(costs), there(at::ones({1, 2}, at::kBool))).cpu();
  EXPECT_EQ(matches.ge(0).sum().item<int>(), 2);
}

TEST_P(MaskKernels, SoftNmsLowersTheScoresOfOverlappingBoxes) {
  using Method = kernels::Softening::Method;
  // The second has an IoU of 0.6 with the first. The third is of another class, and the last is
  // padding.
  const at::Tensor boxes =
      there(at::tensor({0, 0, 10, 10, 0, 0, 10, 6, 0, 0, 10, 10, 0, 0, 9, 9}, at::kDouble)
                .view({1, 4, 4}));
  const at::Tensor scores = there(at::tensor({0.9, 0.8, 0.5, 0.4}).unsqueeze(0));
  const at::Tensor groups = there(at::tensor({0L, 0L, 1L, -1L}).unsqueeze(0));
  const auto expect = [&](const kernels::Softening& rules, at::IntArrayRef order,
                          at::ArrayRef<double> lowered) {
    const auto [kept, new_scores] = suppress_softly(boxes, scores, groups, rules, 3);
    EXPECT_TRUE(kept[0].cpu().equal(at::tensor(order))) << kept;
    EXPECT_TRUE(new_scores[0].cpu().allclose(at::tensor(lowered))) << new_scores;
  };
  expect({Method::linear, 0.5, 0.5, 1e-3}, {0, 2, 1}, {0.9, 0.5, 0.32});
  expect({Method::linear, 0.7, 0.5, 1e-3}, {0, 1, 2}, {0.9, 0.8, 0.5});
  expect({Method::linear, 0.5, 0.5, 0.35}, {0, 2, -1}, {0.9, 0.5, 0});
  expect({Method::naive, 0.5, 0.5, 1e-3}, {0, 2, -1}, {0.9, 0.5, 0});
  expect({Method::gaussian, 0.9, 2, 1e-3}, {0, 1, 2}, {0.9, 0.8 * std::exp(-0.18), 0.5});
}

INSTANTIATE_TEST_SUITE_P(On, MaskKernels, testing::Values(at::kCPU, at::kCUDA), device_name);

}  // namespace
}  // namespace keel
