#include <numbers>

#include "models/tasks/text_detection/networks/contours.h"
#include "models/tasks/text_detection/networks/db_postprocessor.h"
#include "models/tasks/text_detection/networks/db_targets.h"
#include "models/text/geos.h"
#include "models/text/record.h"
#include "runtime/data/transform.h"
#include "runtime/engine/metric.h"
#include "tests/models/component_test.h"

namespace keel::text_detection {
namespace {

using text::Polygon;
using text::Region;

// Its corners go once round the centre, so it is simple, and seldom convex.
Polygon random_star(Point centre, double radius, Random& random) {
  Polygon star(4 + random.below(8));
  for (double i = 0; Point& corner : star) {
    const double angle =
        2 * std::numbers::pi * (i++ + random.uniform(0, 0.5)) / static_cast<double>(star.size());
    const double reach = radius * random.uniform(0.6, 1);
    corner = {centre.x + reach * std::cos(angle), centre.y + reach * std::sin(angle)};
  }
  return star;
}

double iou_of(const Polygon& a, const Polygon& b) {
  const text::Overlap overlap = text::overlap_of(a, b);
  return overlap.shared / (overlap.first + overlap.second - overlap.shared);
}

TEST(PolygonProperty, OffsetsNestAndClipsStayInside) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 300; ++trial) {
    const Polygon star = random_star({random.uniform(0, 100), random.uniform(0, 80)}, 40, random);
    const double area = text::area_of(star);
    ASSERT_TRUE(text::is_simple(star));
    EXPECT_NEAR(text::overlap_of(star, text::offset(star, 5)).shared, area, 1e-6);
    const Polygon core = text::offset(star, -4);
    EXPECT_NEAR(text::overlap_of(star, core).shared, text::area_of(core), 1e-6);
    EXPECT_LT(text::area_of(core), area);

    const Polygon inside = text::clip(star, {80, 100});
    EXPECT_TRUE(text::Extent(inside).is_within({80, 100}));
    EXPECT_NEAR(text::overlap_of(star, inside).shared, text::area_of(inside), 1e-6);
    EXPECT_GT(iou_of(text::polygons_of(text::to_tensor({{star, text::offset(star, 9)}}))[0], star),
              0.9999);
  }
}

using TextTransforms = TextTest;

TEST_F(TextTransforms, PolygonsStayOnTheirPixelsThroughTheRecipe) {
  const auto recipe = build<Transform>(
      "{type: RandomApply, prob: 1, transforms: [{type: ImgAugWrapper, args: [[Fliplr, 0.5], "
      "{cls: Flipud, p: 0.5}, {cls: Affine, rotate: [-40, 40], scale: [0.8, 1.2]}, [Resize, [0.7, "
      "2.0]]]}, "
      "{type: RandomCrop, min_side_ratio: 0.1}, {type: Resize, scale: [400, 400], keep_ratio: "
      "true}, "
      "{type: Pad, size: [400, 400]}]}",
      {registry});
  const auto painted = [](const std::vector<Region>& regions, Size size) {
    at::Tensor map = at::zeros({size.height, size.width}, at::kBool);
    for (const Region& region : regions) fill_polygon(map, region.polygon, true);
    return map;
  };
  Random random(RandomKey(2));
  int cropped_away = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const std::vector<Region> regions{{random_star({90, 110}, 60, random)},
                                      {random_star({300, 150}, 60, random)}};
    Sample sample{"page",
                  {{kImage, painted(regions, {260, 400}).to(at::kByte).unsqueeze(2) * 255}}};
    text::set_regions(sample, regions);
    recipe->apply(sample, random);
    const at::Tensor moved = image_of(sample).squeeze(2) > 127;
    const at::Tensor drawn = painted(text::regions_of(sample), {400, 400});
    EXPECT_GT(((moved & drawn).sum() / (moved | drawn).sum()).item<double>(), 0.9) << trial;
    cropped_away += text::regions_of(sample).size() == 1;
  }
  EXPECT_THAT(cropped_away, testing::AllOf(testing::Gt(5), testing::Lt(55)));
}

TEST(DbMaps, TextsAreFoundAgainInTheirOwnTargets) {
  const InlineConfig config("postprocessor: {text_repr_type: quad, unclip_ratio: 2.5}");
  const Polygon word = text::rectangle({10, 10}, {70, 30});
  const Fields maps = DbTargets(config.options)
                          .draw({{word},
                                 {text::rectangle({10, 50}, {70, 55})},  // Too thin to learn.
                                 {.polygon = text::rectangle({10, 70}, {70, 90}), .ignored = true}},
                                {100, 100});
  EXPECT_EQ(maps.at(kCores).sum().item<int>(), 49 * 9);
  EXPECT_EQ((~maps.at(kCoresKnown)).sum().item<int>(), 61 * 6 + 61 * 21);
  const at::Tensor column = maps.at(kThresholds).select(1, 40);
  EXPECT_FLOAT_EQ(column[10].item<float>(), 0.7);
  EXPECT_NEAR(column[7].item<float>(), 0.7 - 0.4 * 3 / 6.3, 1e-6);
  EXPECT_FLOAT_EQ(column[20].item<float>(), 0.3);

  const auto found = DbPostprocessor(config.options)(maps.at(kCores) * 0.8, {1, 0.5});
  ASSERT_EQ(found.size(), 1);
  EXPECT_FLOAT_EQ(found[0].score, 0.8);
  EXPECT_GT(iou_of(found[0].polygon, text::rectangle({10, 20}, {70, 60})), 0.65);
}

class HmeanTest : public TextTest {
 protected:
  // Each text is a span of one row, given by its two ends.
  Scalars score(const std::string& options, const std::string& truth, const std::string& found) {
    scratch.write("truth.json",
                  R"({"data_list": [{"img_path": "x/a.png", "instances": [)" + truth + "]}]}");
    const auto data = dataset("type: OCRDataset, ann_file: truth.json");
    const Classes classes;
    return build<Metric>("{type: HmeanIOUMetric, " + options + "}", {classes, log, data.get()})
        ->score_file(scratch.write("found.json", R"([{"img_path": "a.png", )" + found + "}]"));
  }

  static std::string span(int left, int right) {
    return fmt::format("[{0}, 0, {1}, 0, {1}, 10, {0}, 10]", left, right);
  }
  static std::string word(int left, int right, bool ignored = false) {
    return fmt::format(R"({{"polygon": {}, "ignore": {}}})", span(left, right), ignored);
  }
};

TEST_F(HmeanTest, TakesTheBestThresholdAndPassesOverIgnoredRegions) {
  const Scalars scores =
      score("prefix: t", fmt::format("{}, {}, {}", word(0, 10), word(20, 30), word(40, 90, true)),
            fmt::format(R"("polygons": [{}, {}, {}], "scores": [0.9, 0.9, 0.35])", span(1, 10),
                        span(45, 55), span(100, 110)));
  EXPECT_EQ(scores.at("t/precision"), 1);
  EXPECT_EQ(scores.at("t/recall"), 0.5);
  EXPECT_DOUBLE_EQ(scores.at("t/hmean"), 2.0 / 3);
}

TEST_F(HmeanTest, MaxMatchingUndoesAGreedyChoice) {
  const std::string truth = word(10, 30) + ", " + word(4, 24);
  const std::string found = fmt::format(R"("polygons": [{}, {}])", span(7, 27), span(14, 34));
  EXPECT_EQ(score("strategy: vanilla", truth, found).at("icdar/hmean"), 0.5);
  EXPECT_EQ(score("strategy: max_matching", truth, found).at("icdar/hmean"), 1);
  EXPECT_THAT(refusal([&] { score("", truth, found + R"(, "scores": [1])"); }),
              mentions("found.json", "1 scores for 2"));
}

}  // namespace
}  // namespace keel::text_detection
