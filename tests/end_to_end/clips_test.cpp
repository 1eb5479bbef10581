// What is peculiar to ir-CSN and the two-stream model. promises_test.cpp has the rest.

#include "runtime/weights/weights_file.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class ClipModels : public TrainerTest {
 protected:
  ClipModels() { validates_loss = false; }

  void use(const std::string& model) {
    config = source_path("tests/fixtures/tiny_" + model + ".yaml");
  }

  TensorMap weights(const std::string& run) const {
    Log silent;
    return read_weights(checkpoint(run), silent).tensors;
  }
};

TEST_F(ClipModels, SyncBnOverTwoProcessesIsBatchNormOverTheirBatches) {
  // Videos of one length, since a micro-batch is padded to its own longest.
  const Named<Words> models{
      {"csn", {"net.cls_head.dropout_ratio=0"}},
      {"two_stream",
       {"net.visual_head.dropout=0", "stretch={ratio_range: [2, 2], max_frames: 16}"}}};
  for (const auto& [model, own] : models) {
    use(model);
    const Words exact = own + Words{"runtime.precision=fp64", "optim_wrapper.accumulative_counts=1",
                                    "train_dataloader.dataset.size=12", "train_cfg.max_epochs=1"};
    ASSERT_THAT(train(model + "1", exact + Words{"train_dataloader.batch_size=4"}), exits(0));
    ASSERT_THAT(train(model + "2",
                      exact + Words{"norm.type=SyncBN", "runtime.activation_checkpointing=true"},
                      {"--nproc", "2"}),
                exits(0));
    expect_close_losses(model + "1", model + "2", 1e-7);
  }
}

TEST_F(ClipModels, FrozenBatchNormKeepsItsWeightsAndStatistics) {
  use("csn");
  ASSERT_THAT(train("run", {"net.backbone={norm_eval: true, bn_frozen: true}"}), exits(0));
  const TensorMap trained = weights("run");
  for (const char* name : {"weight", "running_var"}) {
    EXPECT_TRUE((trained.at(std::string("net.backbone.layer2.0.conv2.0.bn.") + name) == 1)
                    .all()
                    .item<bool>());
  }
}

TEST_F(ClipModels, TheTwoStreamModelStartsFromItsTwoStages) {
  config = scratch.write(
      "plain.yaml",
      fmt::format("_base_: {}\nmodel: {{_delete_: true}}\ntrain_cfg: {{max_epochs: 1}}",
                  source_path("tests/fixtures/tiny_two_stream.yaml").string()));
  const Words bare{"model=${net}"};
  ASSERT_THAT(train("rgb", bare + Words{"net.input_streams=[rgb]"}), exits(0));
  ASSERT_THAT(train("keypoint", bare + Words{"net.input_streams=[keypoint]"}), exits(0));
  const Words joined = bare + Words{"optim_wrapper.optimizer.lr=0",
                                    "net.pretrained_path_keypoint=keypoint/checkpoints/last"};
  EXPECT_THAT(train("both", joined + Words{"net.pretrained_path_rgb=keypoint/checkpoints/last"}),
              exits(2, "matches only 0"));
  ASSERT_THAT(train("both", joined + Words{"net.pretrained_path_rgb=rgb/checkpoints/last"}),
              exits(0));

  const auto same = [both = weights("both")](const TensorMap& stage, const std::string& there,
                                             const std::string& here) {
    return stage.at("recognition_network." + there).equal(both.at("recognition_network." + here));
  };
  EXPECT_TRUE(same(weights("rgb"), "visual_head.fc1.weight", "visual_head.fc1.weight"));
  EXPECT_TRUE(same(weights("keypoint"), "visual_backbone_keypoint.backbone.base.3.conv_t.weight",
                   "visual_backbone_twostream.pose_stream.backbone.base.3.conv_t.weight"));
}

TEST_F(ClipModels, SlrtsStagesFollowOneAnotherAndDeleteNothing) {
  config = source_path("tests/fixtures/slrt.yaml");
  const std::string signs =
      "_dataloader.dataset={_delete_: true, type: GeneratedSigns, size: 2, max_length: 2, "
      "pipeline: [{type: StretchFrames}, {type: RawFrameDecode}]}";
  const Words tiny{"train" + signs, "val" + signs, "model.width=0.03",
                   "runtime={threads: 1, device: cpu}", "default_hooks.logger.interval=1"};
  const Words alone =
      tiny + Words{
                 "model.RecognitionNetwork={fuse_method: empty, pyramid: null, cross_distillation: "
                 "null, pretrained_path_rgb: null, pretrained_path_keypoint: null}"};
  const Words rgb = alone + Words{"data.input_streams=[rgb]"};
  scratch.write("s3d_actioncls/kinetics.pt", "");
  EXPECT_THAT(train("results/rgb", rgb), exits(2, "kinetics.pt: the file is empty"));
  ASSERT_THAT(
      train("results/rgb", rgb + Words{"model.RecognitionNetwork.s3d.pretrained_ckpt=scratch"}),
      exits(0));
  ASSERT_THAT(train("results/keypoint", alone + Words{"data.input_streams=[keypoint]"}), exits(0));

  const fs::path slrts_own = scratch.write("results/both/ckpts/epoch_07.ckpt", "kept");
  EXPECT_THAT(train("results/both", tiny + Words{"training.from_ckpt=true"}),
              exits(2, "results/both"));
  ASSERT_THAT(train("results/both", tiny), exits(0, "from results/rgb/checkpoints/best",
                                                 "from results/keypoint/checkpoints/best"));
  EXPECT_THAT(train("results/both", tiny), exits(2, "already holds a run"));
  EXPECT_EQ(contents_of(slrts_own), "kept");
  EXPECT_THAT(series("results/both", "train", "lr"),
              testing::Pointwise(testing::DoubleNear(1e-12), {3e-3, 1e-3}));

  // The frozen block's statistics stay fixed in a single stream, and move with two.
  const auto frozen = [&](const std::string& run, const std::string& stream, const char* name) {
    return weights(run).at(
        fmt::format("recognition_network.{}.backbone.base.0.bn_s.{}", stream, name));
  };
  const std::string joined = "visual_backbone_twostream.rgb_stream";
  EXPECT_FALSE(frozen("results/rgb", "visual_backbone", "running_mean").any().item<bool>());
  EXPECT_TRUE(frozen("results/both", joined, "running_mean").any().item<bool>());
  EXPECT_FALSE(frozen("results/both", joined, "bias").any().item<bool>());
}

TEST_F(ClipModels, WhatCannotWorkIsRefusedBeforeTheFirstStep) {
  use("csn");
  EXPECT_THAT(train("run", {"net.cls_head.num_classes=3"}), exits(2, "3"));
  EXPECT_THAT(train("run", {"train_dataloader.dataset.pipeline=[{type: DecordDecode}]"}),
              exits(2, "Put SampleFrames"));
  EXPECT_THAT(train("run", {"val_dataloader.dataset.pipeline.2.crop_size=64"}),
              exits(2, "smaller than the crop"));
  use("two_stream");
  EXPECT_THAT(train("run", {"train_dataloader.dataset.pipeline.2={_delete_: true, type: Flip}"}),
              exits(2, "Flip cannot move keypoints"));
  EXPECT_THAT(train("run", {"net.input_streams=[rgb, depth]"}), exits(2, "rgb, keypoint or both"));
}

TEST_F(ClipModels, CheckReportsOnBothTasksWithPictures) {
  for (const std::string task : {"video", "sign"}) {
    EXPECT_THAT(trainer({"check", "--config", source_path("configs/" + task + "/demo.yaml"),
                         "--work-dir", task}),
                exits(0, "video frames", "Nothing was found"));
    EXPECT_THAT(contents_of(scratch / task / "check/val_1.png"), testing::StartsWith("\x89PNG"));
  }
}

using PlainBf16 = TrainerTest;

TEST_F(PlainBf16, TakesAStepThroughTransposedConvolutions) {
  config = source_path("configs/sign/demo.yaml");
  Child run = start("run", {"runtime={precision: bf16, tuned: false, device: cpu, threads: 2}",
                            "train_cfg.max_epochs=1", "train_dataloader.batch_size=2",
                            "train_dataloader.dataset.size=2", "val_dataloader.dataset.size=2"});
  EXPECT_TRUE(run.prints("Finished at step 1"));
}

}  // namespace
}  // namespace keel
