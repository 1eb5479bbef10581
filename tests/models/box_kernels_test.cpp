// The kernels of detection against plain forms of them, on the CPU and, where there is one, a GPU.

#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/roi_align.h"
#include "models/ops/loss/focal_loss.h"
#include "models/ops/random/priorities.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

class BoxKernels : public OnEachDevice {
 protected:
  /// On a coarse grid, so that many overlaps tie.
  at::Tensor boxes(std::int64_t images, std::int64_t each) {
    const at::Tensor corner = integers(0, 12, {images, each, 2});
    return at::cat({corner, corner + integers(1, 8, {images, each, 2})}, 2) * 3.3F;
  }
};

at::Tensor areas(const at::Tensor& boxes) {
  return (boxes.narrow(-1, 2, 2) - boxes.narrow(-1, 0, 2)).prod(-1);
}

// [M, 4] and [K, 4] to [M, K].
at::Tensor intersections(const at::Tensor& rows, const at::Tensor& columns) {
  const at::Tensor column = rows.unsqueeze(1);
  const at::Tensor sides =
      at::minimum(column, columns).narrow(2, 2, 2) - at::maximum(column, columns).narrow(2, 0, 2);
  return sides.clamp_min(0).prod(2);
}

at::Tensor overlaps(const at::Tensor& rows, const at::Tensor& columns) {
  const at::Tensor shared = intersections(rows, columns);
  return shared / (areas(rows).unsqueeze(1) + areas(columns) - shared);
}

at::Tensor plain_matches(const at::Tensor& candidates, const at::Tensor& usable,
                         const at::Tensor& objects, const at::Tensor& labels,
                         const MatchingRules& rules) {
  at::Tensor matches = at::full(usable.sizes(), kBackground);
  if (labels.lt(0).all().item<bool>()) return matches.masked_fill(~usable, kExcluded);
  at::Tensor excluded = ~usable;
  if (rules.ignored_above > 0) {
    const at::Tensor shares =
        intersections(objects, candidates) /
        (rules.share_of_region ? areas(objects).unsqueeze(1) : areas(candidates));
    excluded |= (shares.gt(rules.ignored_above) & labels.eq(kIgnoredRegion).unsqueeze(1)).any(0);
  }
  const at::Tensor table =
      overlaps(objects, candidates).masked_fill(excluded | labels.lt(0).unsqueeze(1), -1);
  const auto [most, nearest] = table.max(0);
  matches.masked_fill_(most.lt(rules.background_from) | most.ge(rules.background_below),
                       kUndecided);
  matches = at::where(most.ge(rules.positive_from), nearest, matches);
  for (std::int64_t i = 0; i < labels.size(0); ++i) {
    const auto best = table[i].max().item<float>();
    if (best <= 0 || best < rules.claim_from) continue;
    matches.index_put_({rules.claims_ties ? table[i].eq(best) : table[i].argmax()}, i);
  }
  return matches.masked_fill(excluded, kExcluded);
}

TEST_P(BoxKernels, MatchingEqualsTheTableOfOverlaps) {
  for (int trial = 0; trial < 60; ++trial) {
    const std::int64_t count = 1 + random.below(trial == 0 ? 9000 : 300);
    const at::Tensor candidates = boxes(random.chance(0.5) ? 1 : 3, count).expand({3, count, 4});
    const at::Tensor usable = integers(0, 9, {3, count}).gt(0);
    const at::Tensor objects = boxes(3, 1 + random.below(9));
    const at::Tensor labels = integers(kIgnoredRegion, 3, {3, objects.size(1)});
    const MatchingRules rules{0.5,
                              random.chance(0.5) ? 0 : 0.1F,
                              0.3F,
                              std::array{0.0F, 0.3F, 2.0F}[trial % 3],
                              random.chance(0.5),
                              random.chance(0.5) ? 0.5F : -1,
                              random.chance(0.5)};
    const at::Tensor matches =
        match_boxes(there(candidates), there(usable), there(objects), there(labels), rules).cpu();
    for (int i = 0; i < 3; ++i) {
      ASSERT_TRUE(
          matches[i].equal(plain_matches(candidates[i], usable[i], objects[i], labels[i], rules)))
          << "trial " << trial;
    }
  }
}

TEST_P(BoxKernels, MatchingTakesThousandsOfObjects) {
  const at::Tensor corners = at::arange(2000).view({1, -1, 1}) * 10.0F;
  const at::Tensor objects = there(corners + at::tensor({0.0F, 0.0F, 8.0F, 8.0F}));
  const at::Tensor labels = there(at::zeros({1, 2000}, at::kLong));
  const at::Tensor matches = match_boxes(objects.flip(1) + 3, labels.eq(0), objects, labels,
                                         {0.5, 0, 0.4F, 0, true, -1, false});
  EXPECT_TRUE(matches[0].cpu().equal(at::arange(2000).flip(0)));
}

TEST_P(BoxKernels, SuppressionKeepsWhatTheGreedyRuleKeeps) {
  for (int trial = 0; trial < 30; ++trial) {
    const std::int64_t count = 1 + random.below(400);
    const std::int64_t limit = 1 + random.below(count + 10);
    const double threshold = random.uniform(0.1, 0.9);
    const at::Tensor all = boxes(2, count);
    const at::Tensor groups = integers(0, 1 + random.below(4), {2, count});
    groups[1].slice(0, random.below(count)).fill_(-1);
    const at::Tensor kept = suppress_overlaps(there(all), there(groups), threshold, limit).cpu();
    for (int i = 0; i < 2; ++i) {
      const at::Tensor clashes =
          overlaps(all[i], all[i]).gt(threshold) & groups[i].eq(groups[i].unsqueeze(1));
      at::Tensor gone = groups[i].lt(0);
      std::vector<std::int64_t> expected;
      for (std::int64_t box = 0; box < count; ++box) {
        if (gone[box].item<bool>()) continue;
        expected.push_back(box);
        gone |= clashes[box];
      }
      expected.resize(limit, -1);
      ASSERT_TRUE(kept[i].equal(at::tensor(expected))) << "trial " << trial;
    }
  }
}

// The weight [bins, pixels] of each pixel along one side of a box.
at::Tensor plain_weights(double from, double to, std::int64_t bins, std::int64_t pixels,
                         const RoiPooling& pooling) {
  const double bin =
      (pooling.aligned ? to - from : std::max(to - from, 1.0)) / static_cast<double>(bins);
  const std::int64_t samples = pooling.samples > 0 ? pooling.samples : std::lround(std::ceil(bin));
  const at::Tensor steps =
      (at::arange(bins * samples, at::kDouble).view({bins, samples, 1}) + 0.5) / samples;
  const at::Tensor places = from - (pooling.aligned ? 0.5 : 0) + steps * bin;
  const at::Tensor tent = (1 - (places.clamp(0, pixels - 1) - at::arange(pixels)).abs()).relu();
  return (tent * (places.ge(-1) & places.le(pixels))).sum(1) / std::max<std::int64_t>(samples, 1);
}

at::Tensor plain_roi_align(const Tensors& maps, const at::Tensor& boxes, const at::Tensor& levels,
                           const RoiPooling& pooling) {
  Tensors pooled;
  for (std::int64_t image = 0; image < boxes.size(0); ++image) {
    for (std::int64_t i = 0; i < boxes.size(1); ++i) {
      const auto level = levels[image][i].item<std::int64_t>();
      const at::Tensor map = maps[level][image];
      const auto edge = [&](int side) {
        return boxes[image][i][side].item<double>() * pooling.scales[level];
      };
      pooled.push_back(
          plain_weights(edge(1), edge(3), pooling.bins_down, map.size(1), pooling)
              .matmul(map)
              .matmul(
                  plain_weights(edge(0), edge(2), pooling.bins_across, map.size(2), pooling).t()));
    }
  }
  return at::stack(pooled);
}

TEST_P(BoxKernels, RoiAlignEqualsItsMatrixFormBothWays) {
  for (int trial = 0; trial < 48; ++trial) {
    const c10::ScalarType dtype = kTypes[trial % 4];
    const std::int64_t channels = std::array{3, 8, 64}[trial % 3];
    const RoiPooling pooling{{0.5, 0.125},
                             1 + random.below(7),
                             1 + random.below(7),
                             random.below(3),
                             random.chance(0.7)};
    const Tensors maps{noise({2, channels, 21, 30}, random, dtype),
                       noise({2, channels, 1 + random.below(6), 8}, random, dtype)};
    // Some reach beyond the maps, some are smaller than a pixel, and one is empty.
    const at::Tensor corner = noise({2, 6, 2}, random) * 15 + 15;
    const at::Tensor regions =
        at::cat({corner, corner + (noise({2, 6, 2}, random) * 1.2 + 2).exp()}, 2);
    regions[0][0].zero_();
    const at::Tensor levels = integers(0, 2, {2, 6});
    levels[0].narrow(0, 0, 2).copy_(at::arange(2));
    const at::Tensor weights =
        noise({12, channels, pooling.bins_down, pooling.bins_across}, random, dtype);
    const auto plain = [&](const Tensors& in) {
      return Tensors{plain_roi_align(in, regions, levels, pooling)};
    };
    const auto fast = [&](const Tensors& in) {
      return Tensors{roi_align(in, there(regions), there(levels), pooling)};
    };
    SCOPED_TRACE(trial);
    expect_close(with_gradients(fast, {there(maps[0]), there(maps[1])}, weights, false),
                 with_gradients(plain, maps, weights, true), dtype);
  }
}

TEST_P(BoxKernels, RoiAlignStaysWithinItsMapsForAnyBox) {
  const at::Tensor edges = at::tensor({NAN, INFINITY, -INFINITY, 1e30F, -1e30F, 0.0F, 3.0F});
  const at::Tensor regions = edges.index({integers(0, 7, {1, 200, 4})});
  const at::Tensor levels = integers(-1, 3, {1, 200});
  const auto pool = [&](const Tensors& in) {
    return Tensors{roi_align(in, there(regions), there(levels), {{1}, 2, 2})};
  };
  const Tensors results =
      with_gradients(pool, {there(at::ones({1, 4, 5, 5}))}, at::ones({200, 4, 2, 2}), false);
  EXPECT_TRUE((results[0].ge(0) & results[0].le(1.001)).all().item<bool>());
  EXPECT_FALSE(results[0].cpu().index({levels[0].ne(0)}).any().item<bool>());
  EXPECT_NEAR(results[1].sum().item<double>(), results[0].sum().item<double>(), 0.1);
}

TEST_P(BoxKernels, FocalLossEqualsItsFormula) {
  for (int trial = 0; trial < 24; ++trial) {
    const c10::ScalarType dtype = kTypes[trial % 4];
    const std::int64_t rows = 1 + random.below(900);
    const std::int64_t classes = 1 + random.below(20);
    const double gamma = std::array{2.0, 0.0, 1.5}[trial % 3];
    const at::Tensor logits = noise({rows, classes}, random, dtype) * 8;
    const at::Tensor labels = integers(0, classes + 1, {rows});
    const at::Tensor weights = integers(0, 3, {rows});
    const auto plain = [&](const Tensors& in) {
      const at::Tensor wanted = labels.unsqueeze(1).eq(at::arange(classes));
      const at::Tensor right = at::where(wanted, in[0], -in[0]);
      const at::Tensor losses = -at::log_sigmoid(right) * (-right).sigmoid().pow(gamma);
      return Tensors{(losses * at::where(wanted, 0.25, 0.75) * weights.unsqueeze(1)).sum()};
    };
    const auto fast = [&](const Tensors& in) {
      return Tensors{focal_loss(in[0], there(labels), there(weights), 0.25, gamma)};
    };
    const at::Tensor half = at::full({}, 0.5);
    expect_close(with_gradients(fast, {there(logits)}, half, false),
                 with_gradients(plain, {logits}, half, true), dtype);
  }
}

TEST_P(BoxKernels, PrioritiesNeverTieAndFavourNoPlace) {
  const at::Tensor many = draw_priorities(there(at::empty({2, 100000})), RandomKey(3)).cpu();
  EXPECT_TRUE(many.equal(draw_priorities(many, RandomKey(3))));
  EXPECT_GE(many.min().item<int>(), 0);
  EXPECT_GT(std::get<0>(many.flatten().sort()).diff().min().item<int>(), 0);

  // How often each two of 16 places are the two that are drawn.
  const at::Tensor places = there(at::empty({16}));
  Tensors draws;
  for (int key = 0; key < 6000; ++key) draws.push_back(draw_priorities(places, RandomKey(key)));
  const at::Tensor pairs = std::get<1>(at::stack(draws).cpu().topk(2));
  const at::Tensor counts = at::bincount(pairs.select(1, 0) * 16 + pairs.select(1, 1), {}, 256)
                                .index({at::eye(16).eq(0).flatten()});
  EXPECT_LT(((counts - 25).square() / 25).sum().item<double>(), 320);  // Chi-square, 239 +- 22.
}

INSTANTIATE_TEST_SUITE_P(Device, BoxKernels, testing::Values(at::kCPU, at::kCUDA), device_name);

}  // namespace
}  // namespace keel
