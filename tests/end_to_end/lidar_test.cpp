// What is peculiar to the 3D detector. promises_test.cpp has the rest.

#include <array>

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

TEST_F(Lidar, AnchorsOnOtherClassesCountAndLearnNoBox) {
  const Words cars{"train_dataloader.dataset.metainfo.classes=[Car]", "train_cfg.max_epochs=1"};
  ASSERT_THAT(train("without", cars), exits(0));
  ASSERT_THAT(
      train("with", cars + Words{"train_dataloader.dataset.pipeline.0.with_other_classes=true"}),
      exits(0));
  EXPECT_LT(series("with", "train", "loss_bbox")[0],
            0.9 * series("without", "train", "loss_bbox")[0]);
}

TEST_F(Lidar, AConfigOfMmdetection3d10TrainsAndValidates) {
  const std::array<float, 12> points{10, -2, -1, 0.5, 11, -1, -1.5, 0.2, 5, 3, -1.7, 0.9};
  scratch.write("kitti/training/near/1.bin",
                {reinterpret_cast<const char*>(points.data()), sizeof(points)});
  scratch.write("kitti/training/label_2/1.txt", "Car 0 0 0.5 10 2 60 48 1.5 1.6 4 2 1.7 10 0\n");
  scratch.write("kitti/training/calib/1.txt",
                "P2: 50 0 50 0 0 50 25 0 0 0 1 0\nR0_rect: 1 0 0 0 1 0 0 0 1\n"
                "Tr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -1\n");
  scratch.write("kitti/all.txt", "1\n");
  config = scratch.write("old.py", R"(
grid = dict(point_cloud_range=[0, -6.4, -2, 12.8, 6.4, 0.4], voxel_size=[0.4, 0.4, 0.4])
model = dict(
    type='DynamicVoxelNet',
    voxel_layer=dict(max_num_points=-1, **grid),
    voxel_encoder=dict(type='DynamicSimpleVFE', **grid),
    middle_encoder=dict(type='SparseEncoder', encoder_channels=[[], [4]], output_channels=8),
    backbone=dict(type='SECOND', layer_nums=[0], layer_strides=[1], out_channels=[8]),
    bbox_head=dict(
        type='Anchor3DHead',
        anchor_generator=dict(ranges=[[0.4, -6, -1.7, 12.4, 6, -1.7]]),
        loss_cls=dict(type='FocalLoss', use_sigmoid=True)),
    train_cfg=dict(assigner=dict(
        type='MaxIoUAssigner', iou_calculator=dict(type='BboxOverlapsNearest3D'),
        pos_iou_thr=0.5, neg_iou_thr=0.3)),
    test_cfg=dict(nms_pre=10, nms_thr=0.5, max_num=5))
frames = dict(type='KittiDataset', data_root='kitti/', ann_file='kitti/all.txt', split='training',
              pts_prefix='near', classes=['Car'])
load = dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=4, use_dim=4)
one_view = dict(type='MultiScaleFlipAug3D', img_scale=(8, 8), pts_scale_ratio=1.0,
                transforms=[dict(type='RandomFlip3D'), dict(type='Collect3D', keys=['points'])])
data = dict(samples_per_gpu=1,
            train=dict(pipeline=[load, dict(type='LoadAnnotations3D')], **frames),
            val=dict(pipeline=[load, one_view], **frames))
optimizer = dict(type='AdamW', lr=0.003)
runner = dict(type='EpochBasedRunner', max_epochs=2)
evaluation = dict(pipeline=[load], save_best='KITTI/Car_BEV_AP11_easy_loose')
)");
  EXPECT_THAT(train("run", {"runtime={threads: 1, device: cpu}"}), exits(0, "KITTI, on 1 frames"));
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
