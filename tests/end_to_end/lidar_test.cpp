// What is peculiar to the 3D detector. promises_test.cpp has the rest.

#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class Lidar : public TrainerTest {
 protected:
  Lidar() {
    config = source_path("tests/fixtures/tiny_mvxnet.yaml");
    validates_loss = false;
  }

  // In order and one at a time, so the 16th scene, which is empty, is a whole micro-batch.
  const Words singly{
      "train_dataloader={batch_size: 1, sampler: {shuffle: false}, dataset: {size: 18}}",
      "optim_wrapper.accumulative_counts=1", "train_cfg.max_epochs=1"};
};

// Nothing is injected. As in the run that this is modelled on, the rate is too high for the batch,
// and clipping does not help.
TEST_F(Lidar, ADivergingRunHaltsInThatStepOrRollsBack) {
  const Words diverging =
      singly +
      Words{"optim_wrapper.optimizer={_delete_: true, type: AdamW, lr: 1e12, weight_decay: 0}",
            "auto_scale_lr.base_batch_size=16"};
  ASSERT_THAT(train("halted", diverging),
              exits(3, "base_batch_size", "error: step 2: ",
                    "The first bad value is in the output of net.", "scenes-0[1]"));
  EXPECT_EQ(series("halted", "train", "loss").size(), 1);
  ASSERT_THAT(
      train("saved", diverging + Words{"guards.nonfinite={action: rollback, lr_factor: 1e-14}"}),
      exits(0, "rolled back to step 0"));
  EXPECT_THAT(series("saved", "train", "loss"),
              testing::AllOf(testing::SizeIs(testing::Ge(17)), testing::Each(testing::Lt(100))));
}

TEST_F(Lidar, AnEmptyCloudGivesAFiniteLossAndKeepsItsRankInStep) {
  const Words exact = singly + Words{"runtime.precision=fp64"};
  ASSERT_THAT(train("alone", exact), exits(0));
  EXPECT_EQ(series("alone", "train", "loss_bbox")[15], 0);
  EXPECT_GT(series("alone", "train", "loss_cls")[15], 0);
  EXPECT_THAT(train("shared", singly + Words{"norm.type=SyncBN"}, {"--nproc", "2"}), exits(0));
}

TEST_F(Lidar, GridsThatDisagreeAreRefused) {
  EXPECT_THAT(train("run", {"net.pts_middle_encoder.sparse_shape=[41,1600,1408]"}),
              exits(2, "sparse_shape", "set it to [7, 32, 32]"));
  EXPECT_THAT(train("run", {"net.pts_voxel_encoder.voxel_size=[0.05,0.05,0.1]"}),
              exits(2, "voxel_size differs"));
  EXPECT_THAT(train("run", {"net.pts_neck.upsample_strides=[1,4]"}),
              exits(2, "upsample_strides", "cannot be joined"));
}

}  // namespace
}  // namespace keel
