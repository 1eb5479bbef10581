#include <numbers>

#include "models/ops/boxes/boxes.h"
#include "models/tasks/detection3d/space.h"
#include "models/text/geos.h"
#include "tests/models/numerics.h"

namespace keel::detection3d {
namespace {

class Cuboids : public OnEachDevice {
 protected:
  // On a lattice, at eighths of a turn, many touch, coincide, nest, or have no area.
  at::Tensor cuboids(std::int64_t count, bool on_lattice) {
    const std::int64_t steps = on_lattice ? 1 : 1000;
    const at::Tensor boxes = integers(0, 4 * steps, {count, 7}).to(at::kDouble) / steps;
    boxes.select(1, 6).copy_(integers(-8 * steps, 8 * steps, {count}).to(at::kDouble) *
                             std::numbers::pi / 4 / steps);
    return boxes;
  }

  static text::Polygon floor_of(const at::Tensor& box) {
    const at::Tensor corners = corners_of(box.unsqueeze(0))[0];
    // GEOS can fail on edges that are one rounding apart.
    const auto at = [&](int i, int axis) {
      return std::round(corners[i][axis].item<double>() * 1e11) / 1e11;
    };
    return {{at(0, 0), at(0, 1)}, {at(1, 0), at(1, 1)}, {at(2, 0), at(2, 1)}, {at(3, 0), at(3, 1)}};
  }
};

TEST_P(Cuboids, OverlapsMatchGeos) {
  for (const bool on_lattice : {true, false}) {
    const at::Tensor boxes = cuboids(70, on_lattice);
    const at::Tensor overlaps = cuboid_overlaps(there(boxes), there(boxes)).cpu();
    const auto box = boxes.accessor<double, 2>();
    const auto found = overlaps.accessor<double, 3>();
    std::vector<text::Polygon> floors;
    for (const at::Tensor& row : boxes.unbind()) floors.push_back(floor_of(row));
    for (std::int64_t pair = 0; pair < boxes.size(0) * boxes.size(0); ++pair) {
      const auto [i, j] = std::div(pair, boxes.size(0));
      const double first = box[i][3] * box[i][4];
      const double second = box[j][3] * box[j][4];
      const double area = first * second > 0 ? text::overlap_of(floors[i], floors[j]).shared : 0;
      const double volume = area * (std::min(box[i][2] + box[i][5], box[j][2] + box[j][5]) -
                                    std::max(box[i][2], box[j][2]));
      ASSERT_NEAR(found[i][j][0], area > 0 ? area / (first + second - area) : 0, 1e-8)
          << boxes[i] << boxes[j];
      ASSERT_NEAR(found[i][j][1],
                  volume > 0 ? volume / (first * box[i][5] + second * box[j][5] - volume) : 0,
                  1e-8);
    }
    EXPECT_GT(overlaps.gt(0.1).sum().item<int>(), 300);
  }
}

TEST_P(Cuboids, WhatIsNotFiniteOverlapsNothing) {
  const at::Tensor sound = at::ones({1, 7});
  for (const double bad : {NAN, INFINITY, -INFINITY}) {
    const at::Tensor spoilt = at::ones({7, 7}).fill_diagonal_(bad);
    EXPECT_EQ(cuboid_overlaps(there(sound), there(spoilt)).select(2, 1).count_nonzero().item<int>(),
              0);
    EXPECT_EQ(cuboid_overlaps(there(spoilt), there(sound)).select(2, 1).count_nonzero().item<int>(),
              0);
  }
  EXPECT_EQ(cuboid_overlaps(there(at::empty({0, 7})), there(sound)).sizes(),
            at::IntArrayRef({0, 1, 2}));
}

TEST_P(Cuboids, SuppressionKeepsWhatNoBetterBoxOfItsGroupOverlaps) {
  for (int trial = 0; trial < 20; ++trial) {
    const at::Tensor boxes = cuboids(random.below(100), false);
    const at::Tensor groups = integers(0, 3, {boxes.size(0)});
    const double limit = random.uniform(0.01, 0.6);
    const at::Tensor clashes =
        cuboid_overlaps(boxes, boxes).select(2, 0).gt(limit) & groups.eq(groups.unsqueeze(1));
    std::vector<std::int64_t> kept;
    for (std::int64_t i = 0; i < boxes.size(0); ++i) {
      if (!clashes[i].index_select(0, at::tensor(kept)).any().item<bool>()) kept.push_back(i);
    }
    kept.resize(30, -1);
    EXPECT_TRUE(
        suppress_cuboids(there(boxes.unsqueeze(0)), there(groups.unsqueeze(0)), limit, 30)[0]
            .cpu()
            .equal(at::tensor(kept)));
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Cuboids, testing::Values(at::kCPU, at::kCUDA), device_name);

}  // namespace
}  // namespace keel::detection3d
