// Instance masks in COCO's files, in samples and in the metric.
#include "models/augment/instance_masks.h"
#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "runtime/engine/metric.h"
#include "tests/models/detection/annotation_files.h"
#include "tests/models/encode.h"

namespace keel::detection {
namespace {

class InstanceMasks : public AnnotationFiles {
 protected:
  static constexpr const char* kLoadMasks =
      "pipeline: [{type: LoadImageFromFile}, {type: LoadAnnotations, with_mask: true}]";
  static constexpr Size kImageSize{100, 200};

  InstanceMasks() {
    for (const char* name : {"1.png", "2.png"})
      scratch.write(name, encode_png(at::zeros({100, 200, 3}, at::kByte)));
  }

  // An object in the box that `square` fills.
  static Json masked(const Json& segmentation) {
    return object(1, 7, {10, 20, 30, 40}, {{"segmentation", segmentation}});
  }
  static Json encoded(const RunMask& mask, Size size = kImageSize) {
    return {{"size", {size.height, size.width}},
            {"counts", Segmentation::encoding(mask, size).counts}};
  }

  Scalars score(const std::vector<Json>& annotations, const std::vector<Json>& results,
                const std::string& kinds = "segm") {
    scratch.write("truth.json", pets(annotations).dump());
    scratch.write("results.json", Json(results).dump());
    const InlineConfig config(fmt::format("{{type: mmdet.CocoMetric, ann_file: {}, metric: [{}]}}",
                                          (scratch / "truth.json").string(), kinds));
    const Classes classes;
    return registry.build<Metric>(config.options, {classes, log})
        ->score_file(scratch / "results.json");
  }
  static Json found(const Json& segmentation, double score) {
    return {{"image_id", 1}, {"category_id", 7}, {"score", score}, {"segmentation", segmentation}};
  }

  const RunMask square = RunMask::of_box({20, 10, {40, 30}});
  const Json corners = {10, 20, 40, 20, 40, 60, 10, 60};
  const Json polygon = Json::array({corners});
};

TEST_F(InstanceMasks, EveryFormGivesTheSamePixels) {
  std::vector<int> counts{1020};
  for (int column = 0; column < 30; ++column) counts.insert(counts.end(), {40, 60});
  counts.back() = 16040;
  Json without_a_box = masked(polygon);
  without_a_box.erase("bbox");
  const Json forms = {masked(polygon),
                      masked(corners),
                      masked({{10, 20}, {40, 20}, {40, 60}, {10, 60}}),
                      masked({{10, 20, 30, 20, 30, 60, 10, 60}, {20, 20, 40, 20, 40, 60, 20, 60}}),
                      masked(encoded(square)),
                      masked({{"counts", counts}, {"size", {100, 200}}}),
                      without_a_box};
  for (const char* fills : {"true", "false"}) {
    const auto data =
        coco(pets(forms).dump(), fmt::format("pipeline: [{{type: LoadImageFromFile}}, {{type: "
                                             "LoadAnnotations, with_mask: true, poly2mask: {}}}]",
                                             fills));
    EXPECT_THAT(data->problems(), testing::IsEmpty());
    const Sample sample = data->load(0, RandomKey());
    EXPECT_EQ(masks_of(sample), std::vector(forms.size(), square));
    EXPECT_TRUE(boxes_around_masks(sample).equal(sample.fields.at(kBoxes)));
    EXPECT_THAT(masks_of(data->load(1, RandomKey())), testing::IsEmpty());
  }
}

TEST_F(InstanceMasks, ABadPolygonIsNamedAndItsObjectIgnored) {
  Json objects = {masked(Json::array({{10, 20, 40}})),
                  masked(Json::array({{10, 20, 40, 60}, corners})),
                  masked(Json::array({{0.1, 0.2, 0.4, 0.2, 0.4, 0.6}})), masked(Json::array())};
  objects.insert(objects.end(), 3, masked(polygon));
  const auto data = coco(pets(objects).dump(), kLoadMasks);
  std::vector<std::string> problems;
  for (const DataProblem& problem : data->problems())
    problems.push_back(problem.detail + ": " + problem.kind);
  EXPECT_THAT(problems, testing::ElementsAre(
                            "annotations[0]: polygon with an odd number of coordinates, dropped",
                            "annotations[0]: object without a mask, ignored",
                            "annotations[1]: polygon with fewer than three corners, dropped",
                            "annotations[2]: mask that is empty or not in its box, object ignored",
                            "annotations[3]: object without a mask, ignored"));
  EXPECT_TRUE(data->load(0, RandomKey())
                  .fields.at(kIgnored)
                  .equal(at::tensor({1, 0, 1, 1, 0, 0, 0}).to(at::kBool)));
  // A detector of boxes never reads them.
  EXPECT_THAT(coco(pets(objects).dump())->problems(), testing::IsEmpty());
}

TEST_F(InstanceMasks, MasksThatCannotBeRightAreRefused) {
  const auto refusal_of = [&](const Json& entry) {
    return refusal([&] { coco(pets(Json::array({entry})).dump(), kLoadMasks); });
  };
  EXPECT_THAT(refusal_of(masked(encoded(square, {200, 100}))),
              mentions("annotations[0] has a mask of 100 x 200", "1.png is 200 x 100"));
  EXPECT_THAT(refusal_of(masked({{"counts", {5, 5}}, {"size", {100, 200}}})),
              mentions("annotations[0]", "add up to 10 pixels"));
  EXPECT_THAT(refusal_of(masked({{"counts", "b'12'"}, {"size", {100, 200}}})),
              mentions("annotations[0]", "not a run-length"));
  EXPECT_THAT(refusal_of(masked({{"counts", {1}}, {"size", {1e5, 1e5}}})), mentions("limit"));
  EXPECT_THAT(refusal_of(object(1, 7, {10, 20, 30, 40})),
              mentions("1 of its 1 objects have no usable mask"));
}

TEST_F(InstanceMasks, AChangedMaskChangesTheChecksum) {
  const auto checksum = [&](const Json& mask) {
    return coco(pets(Json::array({masked(mask)})).dump(), kLoadMasks)->annotation_checksum();
  };
  EXPECT_NE(checksum(polygon), checksum(Json::array({{10, 20, 40, 20, 40, 60}})));
  EXPECT_NE(checksum(encoded(square)), checksum(encoded(square.shifted(1, 0, kImageSize))));
}

TEST_F(InstanceMasks, CopyPasteCoversWhatIsUnderneath) {
  Json above = object(2, 3, {25, 20, 30, 40},
                      {{"segmentation", Json::array({{25, 20, 55, 20, 55, 60, 25, 60}})}});
  scratch.write("coco.json", pets({masked(polygon), above}).dump());
  scratch.write("2.png", encode_png(at::full({100, 200, 3}, 9, at::kByte)));
  const InlineConfig config(
      fmt::format("{{_scope_: mmdet, type: MultiImageMixDataset, pipeline: [{{type: CopyPaste, "
                  "selected: false}}], "
                  "dataset: {{type: CocoDataset, data_root: {}, ann_file: coco.json, {}}}}}",
                  scratch.path().string(), kLoadMasks));
  const auto data = registry.build<Dataset>(config.options, {registry, log});
  std::set<std::int64_t> counts;
  for (int seed = 0; seed < 8; ++seed) {
    const Sample sample = data->load(0, RandomKey(seed));
    counts.insert(sample.fields.at(kLabels).size(0));
    if (sample.fields.at(kLabels).size(0) == 1) continue;  // Its own copy has hidden it.
    const RunMask pasted = square.shifted(0, 15, kImageSize);
    EXPECT_THAT(masks_of(sample), testing::ElementsAre(square.without(pasted), pasted));
    EXPECT_TRUE(sample.fields.at(kBoxes)[0].equal(at::tensor({10.0F, 20.0F, 25.0F, 60.0F})));
    EXPECT_EQ(RunMask::of_bitmap(sample.fields.at(kImage).select(2, 0)), pasted);
  }
  EXPECT_THAT(counts, testing::ElementsAre(1, 2));
}

TEST_F(InstanceMasks, TheMetricComparesPixelsAndNotBoxes) {
  // The triangle has the square's box, and an IoU of 0.5 with it.
  const Json triangle = Json::array({{10, 20, 40, 20, 40, 60.4}});
  Scalars scores = score({masked(polygon)}, {found(triangle, 0.9)}, "bbox, segm");
  EXPECT_DOUBLE_EQ(scores["coco/bbox_mAP"], 1);
  EXPECT_DOUBLE_EQ(scores["coco/segm_mAP"], 0.1);

  // What is found within a crowd does not count against the model.
  const RunMask far = square.shifted(0, 100, kImageSize);
  const std::vector results = {found(encoded(far), 0.9), found(encoded(square), 0.8)};
  const Json crowd =
      object(1, 7, {100, 0, 100, 100},
             {{"iscrowd", 1}, {"segmentation", encoded(RunMask::of_box({0, 100, {100, 100}}))}});
  EXPECT_DOUBLE_EQ(score({masked(polygon)}, results)["coco/segm_mAP"], 0.5);
  EXPECT_DOUBLE_EQ(score({masked(polygon), crowd}, results)["coco/segm_mAP"], 1);
}

TEST_F(InstanceMasks, TheMetricRefusesResultsThatItCannotScore) {
  const std::vector<Json> boxes(1, object(1, 7, {10, 20, 30, 40}, {{"score", 1}}));
  EXPECT_THAT(refusal([&] { score({masked(polygon)}, boxes); }), mentions("have no segmentation"));
  EXPECT_FALSE(score({masked(polygon)}, boxes, "bbox, segm").contains("coco/segm_mAP"));
  EXPECT_THAT(refusal([&] { score({masked(polygon)}, {found(encoded(square, {99, 200}), 1)}); }),
              mentions("results[0] has a mask of 200 x 99"));
  EXPECT_THAT(refusal([&] { score({object(1, 7, {10, 20, 30, 40})}, boxes); }),
              mentions("has no masks"));
}

}  // namespace
}  // namespace keel::detection
