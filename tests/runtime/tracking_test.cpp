#include <gmock/gmock.h>

#include "runtime/data/holdout.h"
#include "runtime/model/review.h"
#include "runtime/session/thresholds.h"
#include "runtime/tracking/mlflow_client.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

TEST(ScoreCounts, GiveTheCurveAndTheThresholdWithTheBestF1) {
  ScoreCounts counts{.annotated = 4};
  for (const double score : {0.905, 0.805, 0.605}) counts.add(score, true);
  for (const double score : {0.705, 0.205, 0.205, 0.004, std::nan("")}) counts.add(score, false);
  EXPECT_DOUBLE_EQ(counts.average_precision(), 0.5 + 0.25 * 0.75);
  const ScoreCounts::Point best = counts.best();
  EXPECT_DOUBLE_EQ(best.threshold, 0.40);
  EXPECT_DOUBLE_EQ(best.f1(), 0.75);
  EXPECT_DOUBLE_EQ(counts.curve().back().precision, 0.5);
  EXPECT_EQ(ScoreCounts{.annotated = 3}.best().recall, 0);
}

TEST(Thresholds, ReadTheSameHoweverTheyAreSaved) {
  const Scratch scratch;
  const std::vector<std::string> classes{"red cell", "7", "${x}: \"y\""};
  const auto read = [&](const fs::path& file) { return read_thresholds(file, {}, classes, 0.3); };
  write_thresholds(scratch / "all.json", {{classes[2], 0.25}, {classes[1], 1}});
  EXPECT_THAT(read(scratch / "all.json"), testing::ElementsAre(0.3, 1, 0.25));
  for (const char* text : {"red cell: 0.5\n7: .1", "\xEF\xBB\xBFRed_Cell: 5e-1\r\n'7': 0.1\r\n\r\n",
                           "{7: 0.1, red cell: 0.5}  # ours"}) {
    EXPECT_THAT(read(scratch.write("own.yaml", text)), testing::ElementsAre(0.5, 0.1, 0.3)) << text;
  }
  EXPECT_THAT(refusal([&] { read(scratch.write("a.yaml", "7: 0.1\nred cel: 0.5")); }),
              mentions("a.yaml:2", "Did you mean 'red cell'"));
  EXPECT_THAT(refusal([&] { read(scratch.write("a.yaml", "7: 50")); }), mentions("a.yaml:1"));
  EXPECT_THAT(refusal([&] { read(scratch.write("a.yaml", "[0.1]")); }), mentions("must map"));
}

TEST(Holdout, GoesByTheNameAloneAndKeepsItsShares) {
  using Part = Holdout::Part;
  const Holdout holdout{0.2, 0.1, 7};
  std::map<Part, int> counts;
  for (int i = 0; i < 10'000; ++i) {
    const Part part = holdout.part_of(fmt::format("a/{}.jpg", i));
    ++counts[part];
    ASSERT_EQ(holdout.part_of(fmt::format("/moved/{}.png", i)), part);
    ASSERT_EQ(holdout.part_of(fmt::format("{}.rf.{:x}.jpg", i, 31 * i)), part);
    ASSERT_EQ((Holdout{0.2, 0, 7}.part_of(std::to_string(i)) == Part::val), part == Part::val);
  }
  EXPECT_NEAR(counts[Part::val], 2000, 150);
  EXPECT_NEAR(counts[Part::test], 1000, 120);
}

TEST(Mlflow, KeysHaveOnlyWhatTheServerTakes) {
  EXPECT_EQ(mlflow_key("val/coco/AR@100"), "val/coco/AR_100");
  EXPECT_EQ(mlflow_key("train/decode.loss_ce"), "train/decode.loss_ce");
  EXPECT_EQ(mlflow_key("val/猫 (old)/../x/"), "val/猫 _old_/_._x_");
}

}  // namespace
}  // namespace keel
