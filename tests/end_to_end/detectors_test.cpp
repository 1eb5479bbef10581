// What is peculiar to the detectors. promises_test.cpp has the rest.

#include "runtime/checkpoint/safetensors.h"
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

INSTANTIATE_TEST_SUITE_P(Tiny, Detector, testing::Values("retinanet", "faster_rcnn"),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace keel
