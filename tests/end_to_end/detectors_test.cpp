// What is peculiar to the detectors. promises_test.cpp has the rest.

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

INSTANTIATE_TEST_SUITE_P(Tiny, Detector, testing::Values("retinanet", "faster_rcnn"),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace keel
