#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class Score : public TrainerTest {
 protected:
  Score() {
    scratch.write("truth.json", R"({
      "images": [{"id": "a", "file_name": "absent.jpg", "width": 99, "height": 99}],
      "categories": [{"id": 4, "name": "cat"}, {"id": 9, "name": "dog"}],
      "annotations": [{"image_id": "a", "category_id": 4, "bbox": [5, 5, 20, 20]},
                      {"image_id": "a", "category_id": 9, "bbox": [5, 5, 20, 20]}]})");
    scratch.write("found.json",
                  R"([{"image_id": "a", "category_id": 4, "bbox": [5, 5, 20, 20], "score": 1}])");
  }

  Outcome score(const std::string& config, const std::string& predictions = "found.json") const {
    scratch.write("run.yaml", config);
    return trainer(
        {"score", "--config", "run.yaml", "--predictions", predictions, "--work-dir", "run"});
  }

  const std::string evaluator = "val_evaluator: {type: CocoMetric, ann_file: truth.json}\n";
};

TEST_F(Score, NeedsOnlyAnnotationsAndWritesTwelveNumbers) {
  ASSERT_THAT(score(evaluator + "model: {type: NotYetWritten}"),
              exits(0, "coco/bbox_mAP: 0.5000", "undefined"));
  const Json line = metrics("run", "test").at(0);
  EXPECT_EQ(line.size(), 3 + 12);
  EXPECT_EQ(line.at("coco/bbox_AR@1"), 0.5);
  EXPECT_TRUE(line.at("coco/bbox_mAP_l").is_null());
}

TEST_F(Score, FollowsTheDatasetAndSoNeedsToReadIt) {
  const std::string cats =
      "val_dataloader: {dataset: {type: CocoDataset, metainfo: {classes: [cat]}";
  EXPECT_THAT(score(evaluator + cats + ", ann_file: truth.json}}"), exits(0, "bbox_mAP: 1.0000"));
  EXPECT_THAT(score(evaluator + cats + ", ann_file: lost.json}}"), exits(2, "lost.json"));
  EXPECT_THAT(score("val_evaluator: {type: VOCMetric}\n" + cats + ", ann_file: lost.json}}"),
              exits(2, "lost.json"));
}

TEST_F(Score, SaysWhatIsMissing) {
  EXPECT_THAT(score(evaluator, "lost.json"), exits(2, "lost.json: no such file"));
  EXPECT_THAT(score(evaluator, "truth.json"), exits(2, "truth.json: not a COCO result file"));
  EXPECT_THAT(score("log_level: INFO"), exits(2, "test_evaluator is missing"));
  EXPECT_THAT(score("val_evaluator: {type: CocoMetric}"), exits(2, "has no ann_file"));
  EXPECT_FALSE(fs::exists(scratch / "run"));
}

}  // namespace
}  // namespace keel
