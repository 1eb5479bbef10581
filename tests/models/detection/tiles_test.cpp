#include <gmock/gmock.h>

#include "models/tasks/detection/results/found.h"
#include "runtime/commands/prediction_stream.h"

namespace keel::detection {
namespace {

TEST(Tiles, CoverTheImageAndOverlapEnough) {
  Random random(RandomKey(1));
  for (int round = 0; round < 2000; ++round) {
    const std::int64_t size = 32 + random.below(500);
    const std::int64_t side = size + random.below(4000);
    const double overlap = random.uniform(0, 0.9);
    const std::vector<std::int64_t> starts = tile_starts(side, size, overlap);
    ASSERT_EQ(starts.front(), 0);
    ASSERT_EQ(starts.back() + size, side);
    for (std::size_t i = 1; i < starts.size(); ++i) {
      ASSERT_GT(starts[i], starts[i - 1]);
      ASSERT_GE(starts[i - 1] + size - starts[i], overlap * static_cast<double>(size));
    }
  }
}

// What a faultless detector reports in one tile: the part of each object that it sees.
Tile seen_in(Tile tile, const std::vector<Box>& objects, Random& random) {
  std::vector<Found> found;
  for (const Box& object : objects) {
    const RunMask mask =
        RunMask::of_box(object).shifted(-tile.top, -tile.left, {tile.height, tile.width});
    if (mask.empty()) continue;
    const auto [top, left, size] = mask.bounds();
    const auto real = [](std::int64_t value) { return static_cast<double>(value); };
    found.push_back({{real(left), real(top), real(left + size.width), real(top + size.height)},
                     0,
                     static_cast<float>(random.uniform(0.6, 1)),
                     mask});
  }
  tile.prediction = prediction_of(found, {tile.height, tile.width}, /*has_masks=*/true);
  return tile;
}

TEST(Tiles, GiveEachObjectOnceAndWholeHoweverTheyCutIt) {
  Random random(RandomKey(2));
  for (int round = 0; round < 200; ++round) {
    std::vector<Box> objects;
    for (int i = 0; i < 30; ++i) {
      const Size size{8 + random.below(i % 3 == 0 ? 400 : 60),
                      8 + random.below(i % 3 == 1 ? 400 : 60)};
      const Box box{random.below(700 - size.height), random.below(900 - size.width), size};
      const auto meets = [&](const Box& other) {
        return RunMask::of_box(box).shared_area(RunMask::of_box(other)) > 0;
      };
      if (std::ranges::none_of(objects, meets)) objects.push_back(box);
    }
    std::vector<Tile> tiles;
    for (const std::int64_t top : tile_starts(700, 200, 0.2)) {
      for (const std::int64_t left : tile_starts(900, 200, 0.2))
        tiles.push_back(seen_in({top, left, 200, 200}, objects, random));
    }
    if (round % 2 == 0) tiles.push_back(seen_in({0, 0, 700, 900}, objects, random));
    const std::vector<Found> joined = found_in(box_joiner().join(tiles, 700, 900, {}), {});
    ASSERT_EQ(joined.size(), objects.size()) << round;
    for (const Box& object : objects) {
      const auto own =
          std::ranges::find(joined, std::optional(RunMask::of_box(object)), &Found::mask);
      ASSERT_NE(own, joined.end()) << round;
      EXPECT_EQ(own->box.width() * own->box.height(), object.size.width * object.size.height);
    }
  }
}

}  // namespace
}  // namespace keel::detection
