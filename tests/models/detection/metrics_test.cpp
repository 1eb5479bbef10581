#include <cmath>

#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "runtime/engine/metric.h"
#include "tests/models/detection/annotation_files.h"

namespace keel::detection {
namespace {

using testing::ElementsAre;
using testing::IsNan;

// Ranks that take their turns one after another, so only the last hears from all.
class Relay final : public ProcessGroup {
 public:
  std::vector<Json> gather(const Json& value) override {
    values_.push_back(value);
    return values_;
  }

 private:
  std::vector<Json> values_;
};

class BoxMetrics : public AnnotationFiles {
 protected:
  std::unique_ptr<Metric> metric(const std::string& settings) {
    const InlineConfig config("{" + settings + "}");
    const Classes classes = data ? data->classes() : Classes{};
    return registry.build<Metric>(config.options, {classes, log, data.get()});
  }

  std::string coco_metric() const {
    return fmt::format("type: CocoMetric, ann_file: {}, ", (scratch / "coco.json").string());
  }

  static Json found(const Json& image, int category, const std::vector<double>& box, double score) {
    return object(image, category, box, {{"score", score}});
  }

  Scalars score(const std::vector<Json>& objects, const std::vector<Json>& results,
                const std::string& settings) {
    data = coco(pets(objects).dump(), "test_mode: true");
    return metric(settings)->score_file(scratch.write("results.json", Json(results).dump()));
  }

  /// Rows of left, top, right, bottom, score and label.
  void process(Metric& scorer, std::int64_t index, const at::Tensor& rows) const {
    scorer.process({.names = {data->name(index)}, .records = {data->record(index)}},
                   {{kFoundBoxes, rows.narrow(1, 0, 4).unsqueeze(0)},
                    {kFoundScores, rows.select(1, 4).unsqueeze(0)},
                    {kFoundLabels, rows.select(1, 5).to(at::kLong).unsqueeze(0)}});
  }

  /// An image's objects, each shifted, with few different scores and sometimes a wrong label.
  at::Tensor guesses(std::int64_t index) const {
    Random random{RandomKey(index)};
    std::vector<double> rows;
    for (const auto& [box, label, ignored, mask] : image_record(data->record(index)).instances) {
      const double shift = random.uniform(-4, 4);
      rows.insert(rows.end(), {box.left + shift, box.top, box.right + shift, box.bottom,
                               static_cast<double>(1 + random.below(3)) / 4,
                               static_cast<double>(label + random.chance(0.2))});
    }
    rows.insert(rows.end(), {0, 0, 50, 50, 1, -1});
    return at::tensor(rows).to(at::kFloat).view({-1, 6});
  }

  Scalars run(const std::string& settings, const std::vector<std::vector<std::int64_t>>& shares) {
    Relay group;
    Scalars scores;
    for (const auto& share : shares) {
      const auto scorer = metric(settings);
      scorer->clear();
      for (const std::int64_t index : share) process(*scorer, index, guesses(index));
      scores = scorer->compute(group);
      EXPECT_EQ(scores.names(), scorer->names());
    }
    return scores;
  }

  std::unique_ptr<Dataset> data;
  const std::vector<double> here{10, 10, 40, 40};
  const std::vector<double> there{100, 10, 40, 40};
};

TEST_F(BoxMetrics, CocoSamplesPrecisionAtRecallsAndThresholds) {
  // A hit, a wrong one, and one with an IoU of 0.625, which passes three thresholds of ten.
  const Scalars scores =
      score({object(1, 7, here), object(1, 7, there)},
            {found(1, 7, here, 0.9), found(2, 7, here, 0.8), found(1, 7, {100, 10, 40, 25}, 0.7)},
            coco_metric() + "classwise: true");
  const double loose = (51 + 50 * 2.0 / 3) / 101;
  const double strict = 51.0 / 101;
  EXPECT_DOUBLE_EQ(scores.at("coco/bbox_mAP_75"), strict);
  EXPECT_NEAR(scores.at("coco/bbox_mAP_50"), loose, 1e-12);
  EXPECT_NEAR(scores.at("coco/bbox_mAP"), 0.3 * loose + 0.7 * strict, 1e-12);
  EXPECT_NEAR(scores.at("coco/bbox_AR@10"), 0.65, 1e-12);
  EXPECT_EQ(scores.at("coco/bbox_AR@1"), 0.5);
  EXPECT_EQ(scores.at("coco/cat_precision"), scores.at("coco/bbox_mAP"));
  EXPECT_THAT(scores.at("coco/dog_precision"), IsNan());
  EXPECT_THAT(scores.at("coco/bbox_mAP_s"), IsNan());
  EXPECT_THAT(logged(), mentions("AR_l@100", "undefined", "By class"));
}

TEST_F(BoxMetrics, ACrowdExcusesAnyDetectionsInsideItButTakesNoObjectsMatch) {
  const std::vector<Json> results{found(1, 7, there, 0.9), found(1, 7, there, 0.8),
                                  found(1, 7, here, 0.7)};
  const auto with_crowd_of = [&](int category) {
    const Json crowd = object(1, category, {0, 0, 200, 100}, {{"iscrowd", 1}});
    return score({crowd, object(1, 7, here)}, results, coco_metric()).at("coco/bbox_mAP");
  };
  EXPECT_EQ(with_crowd_of(7), 1);
  EXPECT_NEAR(with_crowd_of(3), 1.0 / 3, 1e-12);
}

TEST_F(BoxMetrics, TheFilesAreaDecidesTheRangeAndProposalsHaveNoClass) {
  const Scalars scores = score({object(1, 7, here, {{"area", 100}})}, {found(1, 3, here, 1)},
                               coco_metric() + "metric: [bbox, proposal], prefix: a");
  EXPECT_EQ(scores.at("a/bbox_mAP_s"), 0);
  EXPECT_THAT(scores.at("a/bbox_mAP_m"), IsNan());
  EXPECT_EQ(scores.at("a/AR_s@100"), 1);
}

TEST_F(BoxMetrics, VocIgnoresDifficultObjectsAndPunishesRepeats) {
  const std::vector<Json> objects{object(1, 7, here), object(1, 7, there),
                                  object(2, 7, here, {{"iscrowd", 1}})};
  // The last overlaps by a half only if both edges count as pixels.
  const std::vector<Json> results{found(2, 7, here, 0.9), found(1, 7, here, 0.8),
                                  found(1, 7, here, 0.7), found(1, 7, {100, 10, 40, 19.5}, 0.6)};
  EXPECT_NEAR(score(objects, results, "type: VOCMetric").at("pascal_voc/mAP"),
              (6 + 5 * 2.0 / 3) / 11, 1e-12);
  const Scalars scores =
      score(objects, results, "type: VOCMetric, eval_mode: area, iou_thrs: [0.5, 0.75]");
  EXPECT_DOUBLE_EQ(scores.at("pascal_voc/AP50"), 5.0 / 6);
  EXPECT_DOUBLE_EQ(scores.at("pascal_voc/AP75"), 0.5);
  EXPECT_DOUBLE_EQ(scores.at("pascal_voc/mAP"), 2.0 / 3);
}

TEST_F(BoxMetrics, ScoresDependOnNeitherRanksNorOrderNorRepeats) {
  data = dataset("type: GeneratedObjects, size: 60");
  const std::vector<std::int64_t> order = Random(RandomKey(3)).permutation(60);
  std::vector<std::int64_t> sorted = order;
  std::ranges::sort(sorted);
  std::vector<std::vector<std::int64_t>> shares{{5, 5, 6}, {}, {6}, {}};
  for (const std::int64_t index : order) shares[index % 3].push_back(index);
  for (const char* type : {"type: CocoMetric, classwise: true", "type: VOCMetric"}) {
    const Scalars alone = run(type, {sorted});
    EXPECT_GT(alone.begin()->second, 0.2);
    EXPECT_LT(alone.begin()->second, 0.95);
    EXPECT_EQ(scalars_to_json(run(type, shares)), scalars_to_json(alone));
  }
}

TEST_F(BoxMetrics, SavedResultsScoreTheSameWithoutTheDataset) {
  data = dataset("type: GeneratedObjects, size: 8");
  const std::string stem = scratch / "new" / "out";
  const Scalars live = run("type: CocoMetric, outfile_prefix: " + stem, {{0, 1, 2, 3, 4, 5, 6, 7}});
  data.reset();
  const Scalars saved =
      metric("type: CocoMetric, ann_file: " + stem + ".gt.json")->score_file(stem + ".bbox.json");
  EXPECT_EQ(saved.size(), 12);
  EXPECT_EQ(saved.at("coco/bbox_mAP"), live.at("coco/bbox_mAP"));
}

TEST_F(BoxMetrics, ResultsKeepTheFilesIds) {
  Json file = pets(Json::array());
  file["images"][1]["id"] = "0\"2";
  data = coco(file.dump(), "test_mode: true", {"dog", "bird", "cat"});
  EXPECT_THAT(refusal([&] { metric(coco_metric()); }), mentions("no objects", "format_only"));
  const auto scorer =
      metric(coco_metric() + "format_only: true, outfile_prefix: " + (scratch / "out").string());
  const double nan = std::nan("");
  process(*scorer, 1,
          at::tensor({1., 2., 4., 8., .5, 2., 1., 2., 4., 8., .4, 1., 1., 2., 4., nan, .3, 0.})
              .view({3, 6}));
  ProcessGroup group;
  EXPECT_TRUE(scorer->compute(group).empty());
  EXPECT_EQ(Json::parse(contents_of(scratch / "out.bbox.json")),
            Json::array({found("0\"2", 7, {1, 2, 3, 6}, 0.5)}));
}

TEST_F(BoxMetrics, OnlyTheDatasetsImagesAndClassesAreScored) {
  data = coco(pets({object(1, 7, here), object(1, 3, here), object(2, 7, here)}).dump(),
              "indices: 1, metainfo: {classes: [cat]}");
  const Json results{found(1, 7, here, 0.5), found(1, 3, there, 1), found(2, 7, there, 1)};
  const fs::path path = scratch.write("results.json", results.dump());
  EXPECT_EQ(metric(coco_metric())->score_file(path).at("coco/bbox_mAP"), 1);
}

TEST_F(BoxMetrics, WhatDoesNotBelongTogetherIsRefused) {
  const auto with = [&](const Json& result, const std::string& settings = "") {
    return refusal([&] { score({object(1, 7, here)}, {result}, coco_metric() + settings); });
  };
  EXPECT_THAT(with(found("1", 7, here, 1)), mentions("results[0]", "image_id \"1\"", "It has 1"));
  EXPECT_THAT(with(found(1, 0, here, 1)), mentions("category_id", "lacks: 0", "ids are: 7, 3"));
  EXPECT_THAT(with(object(1, 7, here)), mentions("results.json:1: results[0] has no \"score\""));
  EXPECT_THAT(with({}, "metric: segm"), mentions("has no masks"));
  EXPECT_THAT(with({}, "metric_items: [AR@1]"), mentions("AR@100, AR@300"));
  EXPECT_THAT(metric(coco_metric() + "metric_items: [AR@1], proposal_nums: [100, 1, 10]")->names(),
              ElementsAre("coco/bbox_AR@1"));

  Json other = pets(Json::array({object(1, 7, here)}));
  other["images"][1]["file_name"] = "zebra.png";
  scratch.write("coco.json", other.dump());
  EXPECT_THAT(refusal([&] { metric(coco_metric()); }), mentions("2.png", "zebra.png"));

  other = pets(Json::array({object(1, 7, here)}));
  other["categories"][1]["name"] = "Dog";
  scratch.write("coco.json", other.dump());
  EXPECT_THAT(refusal([&] { metric(coco_metric()); }),
              mentions("The dataset: cat, dog", "This file: cat, Dog"));
  other["categories"][0]["name"] = "Cat";
  scratch.write("coco.json", other.dump());
  EXPECT_THAT(refusal([&] { metric(coco_metric()); }), mentions("none of the dataset's classes"));
}

}  // namespace
}  // namespace keel::detection
