// Masks as runs against the same masks as images. The parity tests compare polygons with
// pycocotools.
#include "models/image/run_mask.h"

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/tasks/detection/data/segmentation.h"
#include "runtime/model/layer.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using detection::Segmentation;

at::Tensor random_bitmap(Size size, Random& random) {
  const double share = std::array{0.0, 0.1, 0.5, 0.9, 1.0}[random.below(5)];
  return at::rand({size.height, size.width}, make_generator(RandomKey(random.bits())))
      .lt(share)
      .to(at::kByte);
}

TEST(RunMaskProperty, EveryOperationIsThatOfTheBitmap) {
  Random random(RandomKey(2));
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    const Size size{1 + random.below(12), 1 + random.below(12)};
    const at::Tensor a = random_bitmap(size, random);
    const at::Tensor b = random_bitmap(size, random);
    const RunMask mask = RunMask::of_bitmap(a);
    const RunMask other = RunMask::of_bitmap(b);
    EXPECT_TRUE(mask.bitmap({0, 0, size}).equal(a));
    EXPECT_EQ(mask.area(), a.sum().item<std::int64_t>());
    EXPECT_EQ(mask.shared_area(other), (a & b).sum().item<std::int64_t>());
    EXPECT_EQ(mask.united(other), RunMask::of_bitmap(a | b));
    EXPECT_EQ(mask.without(other), RunMask::of_bitmap(a > b));
    EXPECT_EQ(mask.flipped(true, false, size), RunMask::of_bitmap(a.flip(1)));
    EXPECT_EQ(mask.flipped(false, true, size), RunMask::of_bitmap(a.flip(0)));

    const Box window = random_box(size, {1 + random.below(12), 1 + random.below(12)}, random);
    EXPECT_EQ(mask.shifted(-window.top, -window.left, window.size),
              RunMask::of_bitmap(crop(a, window)));
    const Size resized{1 + random.below(30), 1 + random.below(30)};
    EXPECT_EQ(mask.resampled(nearest_lines(size.height, resized.height, false),
                             nearest_lines(size.width, resized.width, false)),
              RunMask::of_bitmap(
                  resize(a.unsqueeze(2), resized, {Resampling::Filter::nearest}).squeeze(2)));

    const Segmentation encoded = Segmentation::encoding(mask, size);
    EXPECT_EQ(encoded.flaw_of_counts(), "");
    EXPECT_EQ(encoded.mask(size), mask);
    if (mask.empty()) continue;
    const at::Tensor pixels = a.nonzero();
    const Box bounds = mask.bounds();
    EXPECT_TRUE(at::tensor({bounds.top, bounds.left}).equal(pixels.amin(0)));
    EXPECT_TRUE(at::tensor({bounds.size.height, bounds.size.width})
                    .equal(pixels.amax(0) - pixels.amin(0) + 1));
    EXPECT_TRUE(
        at::tensor({mask.centre().y, mask.centre().x}).allclose(pixels.to(at::kDouble).mean(0)));
  }
}

TEST(RunMaskProperty, DamagedCountsAreRefusedOrStayInTheirImage) {
  Random random(RandomKey(3));
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Size size{1 + random.below(40), 1 + random.below(4)};
    Segmentation encoded =
        Segmentation::encoding(RunMask::of_bitmap(random_bitmap(size, random)), size);
    encoded.counts.replace(random.below(std::ssize(encoded.counts)), random.below(2),
                           1 + random.below(12), static_cast<char>(40 + random.below(80)));
    if (!encoded.flaw_of_counts().empty()) {
      ++refused;
      continue;
    }
    EXPECT_EQ(encoded.mask(size), encoded.mask(size).shifted(0, 0, size));
  }
  EXPECT_GT(refused, 1000);
}

TEST(RunMaskProperty, ClippingAPolygonKeepsItsPixels) {
  Random random(RandomKey(4));
  for (int trial = 0; trial < 100; ++trial) {
    const Size size{60, 80};
    Outline outline(3 + random.below(6));
    for (Point& corner : outline) corner = {random.uniform(-40, 120), random.uniform(-30, 90)};
    const Outline clipped = clip_outline(outline, size);
    const auto [low, high] = outline_bounds({clipped});
    EXPECT_TRUE(low.x >= 0 && low.y >= 0 && high.x <= 80 && high.y <= 60);
    // The new corners are rounded to a fifth of a pixel, which moves the edges a little.
    const RunMask before = fill_outlines({outline}, size);
    const RunMask after = fill_outlines({clipped}, size);
    EXPECT_LE(before.united(after).area() - before.shared_area(after), 10 * std::ssize(outline));
  }
}

TEST(Outlines, WhatIsClippedAwayDoesNotStretchTheBox) {
  const Outline horseshoe{{-50, -30}, {60, -30}, {60, -10}, {-20, -10},
                          {-20, 70},  {60, 70},  {60, 90},  {-50, 90}};
  for (std::ptrdiff_t first = 0; first < std::ssize(horseshoe); ++first) {
    Outline turned = horseshoe;
    std::ranges::rotate(turned, turned.begin() + first);
    const auto [low, high] = outline_bounds({clip_outline(turned, {100, 100})});
    EXPECT_THAT((std::array{low.x, low.y, high.x, high.y}), testing::ElementsAre(0, 70, 60, 90));
  }
}

}  // namespace
}  // namespace keel
