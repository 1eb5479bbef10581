#include "runtime/report/profile.h"

#include <gmock/gmock.h>

namespace keel {
namespace {

TEST(Profile, CountsEachEventWithoutThoseInsideIt) {
  const Table table = busiest_events({{"add", 1, 1, 2},
                                      {"forward", 1, 0, 6},
                                      {"add", 1, 2, 5},
                                      {"copy", 1, 3, 3.5},
                                      {"add", 2, 0, 2}},
                                     /*steps=*/1, /*count=*/2);
  ASSERT_EQ(table.rows.size(), 3);
  EXPECT_THAT(table.rows[1], testing::ElementsAre("add", "5500.00", "68.8%", "3"));
  EXPECT_THAT(table.rows[2], testing::ElementsAre("forward", "2000.00", "25.0%", "1"));
}

TEST(Profile, BlamesAStarvedRankAndNotThoseThatWaitForIt) {
  const auto verdict = [](const std::vector<TimeSpent>& ranks) { return name_the_limit(ranks); };
  EXPECT_THAT(verdict({{10, 0.5, 0}}), testing::StartsWith("The limit is compute"));
  EXPECT_THAT(verdict({{10, 0, 8}, {10, 7, 1}}),
              testing::StartsWith("The limit is data, on rank 1"));
  EXPECT_THAT(verdict({{10, 0, 8}, {10, 0, 1}}), testing::StartsWith("The limit is compute"));
  EXPECT_THAT(verdict({{10, 0, 8}, {10, 0, 6}}), testing::StartsWith("The limit is communication"));
}

}  // namespace
}  // namespace keel
