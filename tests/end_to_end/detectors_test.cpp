// What the runtime promises for every model, for each detector.

#include "runtime/device/cuda.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Each;

class Detector : public TrainerTest, public testing::WithParamInterface<std::string> {
 protected:
  Detector() {
    config = source_path("tests/fixtures/tiny_" + GetParam() + ".yaml");
    validates_loss = false;
  }

  void expect_as_on_the_cpu(const std::string& device) {
    // Targets are encoded in float32, where a GPU's logarithm may differ in the last bit. In a
    // longer run, that would sooner or later reorder two proposals.
    const Words exact{"runtime.precision=fp64", "train_cfg.max_epochs=1"};
    const Words there{"--device", device, "--deterministic"};
    ASSERT_THAT(train("cpu", exact), exits(0));
    ASSERT_THAT(train("exact", exact, there), exits(0, device + ":0"));
    expect_close_losses("cpu", "exact", 1e-6);
    expect_same_scores("cpu", "exact");
    for (const std::string precision : {"fp32", "bf16", "fp16"}) {
      const Words options{"runtime.precision=" + precision, "optim_wrapper.loss_scale=128"};
      ASSERT_THAT(train(precision, options, there), exits(0));
      ASSERT_THAT(
          train("again_" + precision, options, there + Words{"--resume", checkpoint(precision, 8)}),
          exits(0));
      expect_same_state(checkpoint(precision), checkpoint("again_" + precision));
      EXPECT_NEAR(series(precision, "train", "loss")[0], series("cpu", "train", "loss")[0], 0.05);
    }
  }

  void expect_same_scores(const std::string& first, const std::string& second) const {
    const std::vector<double> scores = series(first, "val", "coco/bbox_mAP");
    EXPECT_GT(scores.back(), 0);
    EXPECT_THAT(series(second, "val", "coco/bbox_mAP"),
                testing::Pointwise(testing::DoubleNear(1e-9), scores));
  }
};

TEST_P(Detector, ResumesExactlyAfterAKill) {
  for (const std::string precision : {"fp32", "auto"}) {
    const Words options{"runtime.precision=" + precision, "runtime.threads=2"};
    ASSERT_THAT(train(precision, options), exits(0));
    const std::string run = "killed_" + precision;
    const Words kill{"fault={kind: signal, signal: KILL, steps: 11, armed_by: armed}"};
    scratch.write("armed", "");
    ASSERT_NE(train(run, options + kill).status, 0);
    fs::remove(scratch / "armed");
    ASSERT_THAT(resume(run, options + kill), exits(0));
    expect_same_run(precision, run);
  }
}

TEST_P(Detector, TwoProcessesTrainAsOneDoes) {
  const Words exact{"runtime.precision=fp64"};
  ASSERT_THAT(train("one", exact), exits(0));
  ASSERT_THAT(train("two", exact + Words{"optim_wrapper.accumulative_counts=1"}, {"--nproc", "2"}),
              exits(0));
  expect_close_losses("one", "two", 1e-8);
  expect_same_scores("one", "two");
}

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

TEST_P(Detector, RunsOnTheSimulatorAsOnTheCpu) { expect_as_on_the_cpu("sim"); }

TEST_P(Detector, RunsOnAGpuAsOnTheCpu) {
  if (survey_cuda().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  expect_as_on_the_cpu("cuda");
}

TEST_P(Detector, ASteadyStepNeverStallsTheDevice) {
  EXPECT_THAT(stalls_by_step("run", ""), Each(0));
}

TEST_P(Detector, ANanIsTracedToItsLayer) {
  EXPECT_THAT(train("run", {"fault={kind: output, layer: net.neck.fpn_convs.0.conv, steps: 3}"}),
              exits(3, "step 3: ", "net.neck.fpn_convs.0.conv"));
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

INSTANTIATE_TEST_SUITE_P(Tiny, Detector, testing::Values("retinanet", "faster_rcnn"),
                         [](const auto& entry) { return entry.param; });

using DetectionDemo = TrainerTest;

TEST_F(DetectionDemo, Learns) {
  ASSERT_THAT(trainer({"--config", source_path("configs/detection/demo.yaml"), "--work-dir", "run",
                       "--seed", "1", "--cfg-options", "runtime.threads=1"}),
              exits(0));
  EXPECT_GT(series("run", "val", "coco/bbox_mAP_50").back(), 0.8);
}

}  // namespace
}  // namespace keel
