// What is peculiar to the detectors. promises_test.cpp has the rest.

#include "runtime/checkpoint/safetensors.h"
#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Each;

class Detector : public TrainerTest, public testing::WithParamInterface<std::string> {
 protected:
  Detector() { config = source_path("tests/fixtures/tiny_" + GetParam() + ".yaml"); }
};

// Every eighth image is empty, so with one image each a rank often has nothing to find.
TEST_P(Detector, ARankWithNoBoxesKeepsInStep) {
  ASSERT_THAT(train("run",
                    {"train_dataloader.batch_size=1", "optim_wrapper.accumulative_counts=1",
                     "net.backbone.norm_cfg.type=SyncBN"},
                    {"--nproc", "2"}),
              exits(0));
  ASSERT_THAT(
      train("alone", {"train_dataloader.batch_size=1", "optim_wrapper.accumulative_counts=1"}),
      exits(0));
  EXPECT_THAT(series("alone", "train", "loss_bbox"), testing::Contains(0.0));
  EXPECT_THAT(series("alone", "train", "loss_cls"), Each(testing::Gt(0)));
}

TEST_P(Detector, SizesThatDoNotFitAreRefused) {
  const std::string head = GetParam() == "retinanet" ? "net.bbox_head" : "net.rpn_head";
  const std::string classifier = GetParam() == "retinanet" ? head : "net.roi_head.bbox_head";
  EXPECT_THAT(train("run", {classifier + ".num_classes=2"}),
              exits(2, "num_classes is 2", "triangle"));
  EXPECT_THAT(train("run", {head + ".anchor_generator.strides=[4,8]"}),
              exits(2, "strides has 2 values", "3 maps"));
  EXPECT_THAT(train("run", {"net.neck.in_channels=[64,128]"}),
              exits(2, "in_channels must be [4, 8]"));
  EXPECT_THAT(
      train("run", {head + ".loss_bbox={type: GIoULoss}", head + ".reg_decoded_bbox=false"}),
      exits(2, "reg_decoded_bbox must be true"));
  EXPECT_THAT(train("run", {"train_dataloader.dataset.pipeline=[]"}), exits(2, "LoadAnnotations"));
}

class MixingDetector : public TrainerTest {
 protected:
  MixingDetector() {
    config = source_path("tests/fixtures/tiny_atss.yaml");
    validates_loss = false;
  }
};

// EveryModel resumes after the switch, at step 8. An epoch has 6 steps.
TEST_F(MixingDetector, SwitchesItsPipelineAndResumesExactlyBeforeThat) {
  const Words options{"default_hooks.checkpoint.interval=4",
                      "default_hooks.checkpoint.max_keep_ckpts=-1",
                      "default_hooks.dump={type: Dump, folder: dump}"};
  ASSERT_THAT(train("whole", options), exits(0, "Switching"));
  const auto most_objects = [&](int step) {
    return parse_safetensors(
               contents_of(scratch / fmt::format("dump/batch_{}_0.safetensors", step)), "batch")
        .at("gt_bboxes")
        .size(1);
  };
  for (int step = 1; step <= 12; ++step) EXPECT_EQ(most_objects(step) > 4, step <= 6) << step;

  ASSERT_THAT(train("again", options, {"--resume", checkpoint("whole", 4)}), exits(0));
  expect_same_state(checkpoint("whole"), checkpoint("again"));
}

TEST_F(MixingDetector, YoloxGainsItsL1LossAndResumesExactlyBeforeThat) {
  config = source_path("tests/fixtures/tiny_yolox.yaml");
  const Words options{
      "default_hooks.checkpoint={interval: 4, max_keep_ckpts: -1}",
      "custom_hooks=[{type: YOLOXModeSwitchHook, num_last_epochs: 0}, {type: SyncNormHook}, {type: "
      "EMAHook, ema_type: ExpMomentumEMA, momentum: 0.1, update_buffers: true}]",
      "net.data_preprocessor.batch_augments=[{type: BatchSyncRandomResize, random_size_range: "
      "[32, 64], size_divisor: 8, interval: 3}]"};
  ASSERT_THAT(train("whole", options), exits(0));
  for (const Json& line : metrics("whole", "train"))
    EXPECT_EQ(line.contains("loss_l1"), line.at("step") > 6) << line;
  for (const int step : {4, 8}) {
    const std::string run = fmt::format("from_{}", step);
    ASSERT_THAT(train(run, options, {"--resume", checkpoint("whole", step)}), exits(0));
    expect_same_state(checkpoint("whole"), checkpoint(run));
  }
}

class InstanceSegmentor : public TrainerTest, public testing::WithParamInterface<std::string> {
 protected:
  InstanceSegmentor() {
    config = source_path("tests/fixtures/tiny_" + GetParam() + ".yaml");
    validates_loss = false;
  }
};

TEST_P(InstanceSegmentor, PredictsMasksOfTheImagesOwnSize) {
  ASSERT_THAT(train("run", {"model=${net}", "custom_hooks=[{type: EMAHook, momentum: 0.1}]"}),
              exits(0));
  scratch.write("photo.png", png_of_values(std::vector<int>(30L * 46, 90), 46));
  ASSERT_THAT(
      trainer({"predict", "--checkpoint", "run", "photo.png", "--out", "out", "--min-score", "0"}),
      exits(0));
  const Json found = Json::parse(contents_of(scratch / "out/predictions.jsonl")).at("detections");
  ASSERT_FALSE(found.empty());
  for (const Json& object : found) EXPECT_EQ(object.at("mask").at("size"), Json({30, 46}));
  EXPECT_TRUE(fs::exists(scratch / "out/photo.prediction.png"));
}

// RTMDet-Ins would take several GiB to compute all its masks at once.
TEST_P(InstanceSegmentor, AThousandInstancesTakeBoundedMemory) {
  Words crowded{
      "train_dataloader.dataset={seed: 2, size: 1, image_size: 192, box_size: [3, 4], "
      "max_objects: 2000, pipeline: [{type: LoadAnnotations, with_mask: true}]}",
      "net.data_preprocessor.batch_augments=null", "train_cfg.max_epochs=1",
      "default_hooks.dump={type: Dump, folder: dump}"};
  if (GetParam() == "cascade_mask_rcnn")
    crowded.emplace_back("net.rpn_head.anchor_generator.scales=[1]");
  ASSERT_THAT(train("run", crowded, {"--device", "sim"}), exits(0));
  const auto batch =
      parse_safetensors(contents_of(scratch / "dump/batch_1_0.safetensors"), "batch");
  EXPECT_GE(batch.at("gt_bboxes").size(1), 1000);
  const Json first_step = Json::parse(read_lines(scratch / "run/metrics.jsonl").at(0));
  EXPECT_LT(first_step.at("memory").get<double>(), 1536);
}

TEST_P(InstanceSegmentor, SaysWhenThePipelineLoadsNoMasks) {
  EXPECT_THAT(train("run", {"annotations.with_mask=false"}), exits(2, "with_mask"));
}

INSTANTIATE_TEST_SUITE_P(Tiny, InstanceSegmentor,
                         testing::Values("cascade_mask_rcnn", "rtmdet_ins"),
                         [](const auto& entry) { return entry.param; });
INSTANTIATE_TEST_SUITE_P(Tiny, Detector, testing::Values("retinanet", "faster_rcnn"),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace keel
