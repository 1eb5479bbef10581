// What the runtime promises for every model, on a tiny one of each kind.

#include <cmath>

#include "runtime/device/cuda.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

std::string kitti_score(const std::string& name) {
  return "Kitti metric/pred_instances_3d/KITTI/" + name;
}

struct TinyModel {
  /// Its config is tests/fixtures/tiny_NAME.yaml.
  std::string name;
  std::string score;
  /// One of its layers.
  std::string layer;

  friend std::ostream& operator<<(std::ostream& out, const TinyModel& model) {
    return out << model.name;
  }
};

class EveryModel : public TrainerTest, public testing::WithParamInterface<TinyModel> {
 protected:
  EveryModel() {
    config = source_path("tests/fixtures/tiny_" + GetParam().name + ".yaml");
    validates_loss = false;
  }

  void expect_as_on_the_cpu(const std::string& device) {
    // A detector's targets are encoded in float32, where a GPU's logarithm may differ in the last
    // bit. In a longer run, that would sooner or later reorder two proposals.
    const Words exact{"runtime.precision=fp64", "train_cfg.max_epochs=1"};
    const Words there{"--device", device, "--deterministic"};
    ASSERT_THAT(train("cpu", exact), exits(0));
    ASSERT_THAT(train("exact", exact, {"--device", device}), exits(0, device + ":0"));
    expect_close_losses("cpu", "exact", 1e-6);
    expect_same_scores("cpu", "exact");
    const double first_loss = series("cpu", "train", "loss")[0];
    for (const std::string precision : {"fp32", "bf16", "fp16"}) {
      const Words options{"runtime.precision=" + precision, "optim_wrapper.loss_scale=128"};
      ASSERT_THAT(train(precision, options, there), exits(0));
      ASSERT_THAT(
          train("again_" + precision, options, there + Words{"--resume", checkpoint(precision, 8)}),
          exits(0));
      expect_same_state(checkpoint(precision), checkpoint("again_" + precision));
      EXPECT_NEAR(series(precision, "train", "loss")[0], first_loss, 0.02 * first_loss);
    }
  }

  void expect_same_scores(const std::string& first, const std::string& second) const {
    const std::vector<double> scores = series(first, "val", GetParam().score);
    EXPECT_GT(scores.back(), 0);
    EXPECT_THAT(series(second, "val", GetParam().score),
                testing::Pointwise(testing::DoubleNear(1e-9), scores));
  }
};

TEST_P(EveryModel, ResumesExactlyAfterAKill) {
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

TEST_P(EveryModel, TwoProcessesTrainAsOneDoes) {
  const Words exact{"runtime.precision=fp64"};
  ASSERT_THAT(train("one", exact), exits(0));
  ASSERT_THAT(train("two", exact + Words{"optim_wrapper.accumulative_counts=1"}, {"--nproc", "2"}),
              exits(0));
  expect_close_losses("one", "two", 1e-8);
  expect_same_scores("one", "two");
}

TEST_P(EveryModel, ActivationCheckpointingChangesNothing) {
  const Words brief{"train_cfg.max_epochs=1"};
  ASSERT_THAT(train("plain", brief), exits(0));
  ASSERT_THAT(train("recomputed", brief + Words{"runtime.activation_checkpointing=true"}),
              exits(0));
  expect_same_run("plain", "recomputed");
}

TEST_P(EveryModel, RunsOnTheSimulatorAsOnTheCpu) { expect_as_on_the_cpu("sim"); }

TEST_P(EveryModel, RunsOnAGpuAsOnTheCpu) {
  if (survey_cuda().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  expect_as_on_the_cpu("cuda");
}

TEST_P(EveryModel, ASteadyStepNeverStallsTheDevice) {
  EXPECT_THAT(stalls_by_step("run", ""), testing::Each(0));
}

TEST_P(EveryModel, ANanIsTracedToItsLayer) {
  const std::string layer = "net." + GetParam().layer;
  EXPECT_THAT(train("run", {"fault={kind: output, steps: 3, layer: " + layer + "}"}),
              exits(3, "step 3: ", layer));
}

INSTANTIATE_TEST_SUITE_P(
    Tiny, EveryModel,
    testing::Values(
        TinyModel{"retinanet", "coco/bbox_mAP", "neck.fpn_convs.0.conv"},
        TinyModel{"fcos", "coco/bbox_mAP", "bbox_head.cls_convs.0.gn"},
        TinyModel{"atss", "coco/bbox_mAP", "bbox_head.atss_reg"},
        TinyModel{"vit", "accuracy/top3", "backbone.layers.1.ln2"},
        TinyModel{"faster_rcnn", "coco/bbox_mAP", "neck.fpn_convs.0.conv"},
        TinyModel{"cascade_mask_rcnn", "coco/segm_mAP", "roi_head.mask_head.1.upsample"},
        TinyModel{"gfl", "coco/bbox_mAP", "backbone.layer1.1.conv2"},
        TinyModel{"yolox", "coco/bbox_mAP", "neck.top_down_blocks.0.final_conv.bn"},
        TinyModel{"rtmdet_ins", "coco/segm_mAP", "bbox_head.mask_head.projection"},
        TinyModel{"detr", "coco/bbox_mAP", "decoder.layers.1.cross_attn.attn"},
        TinyModel{"dino", "coco/bbox_mAP", "encoder.layers.0.self_attn.value_proj"},
        TinyModel{"pspnet", "mIoU", "decode_head.psp_modules.0.1.conv"},
        TinyModel{"beit", "mIoU", "backbone.layers.1.attn.qkv"},
        TinyModel{"swin", "mIoU", "backbone.stages.0.blocks.1.attn.w_msa.qkv"},
        TinyModel{"segformer", "mIoU", "backbone.layers.0.1.0.attn.sr"},
        TinyModel{"deeplabv3plus", "mIoU", "backbone.stages.1.0.depthwise_conv"},
        TinyModel{"svtr", "recog/char_recall", "encoder.blocks2.0.mixer.qkv"},
        TinyModel{"satrn", "recog/char_recall", "decoder.layer_stack.0.enc_attn.fc"},
        TinyModel{"tsm", "acc/top3", "backbone.layer2.0.conv1.conv.net"},
        TinyModel{"slowfast", "acc/top3", "backbone.slow_path.layer1_lateral.conv"},
        TinyModel{"pointpillars", kitti_score("Car_BEV_recall_loose"),
                  "voxel_encoder.pfn_layers.0.linear"},
        TinyModel{"dbnet", "icdar/hmean", "det_head.threshold.3"},
        TinyModel{"crnn", "recog/char_recall", "decoder.decoder.1.rnn"},
        TinyModel{"csn", "acc/top3", "backbone.layer2.0.conv2.0.conv"},
        TinyModel{"two_stream", "wer", "recognition_network.visual_head_fuse.fc1"},
        TinyModel{"mvxnet", kitti_score("Car_BEV_recall_loose"), "pts_middle_encoder.conv_out.0"}),
    testing::PrintToStringParamName());

struct DemoTarget {
  std::string task;
  std::string score;
  double low;
  double high = INFINITY;

  friend std::ostream& operator<<(std::ostream& out, const DemoTarget& demo) {
    return out << demo.task;
  }
};

class Demo : public TrainerTest, public testing::WithParamInterface<DemoTarget> {};

TEST_P(Demo, Learns) {
  const auto& [task, score, low, high] = GetParam();
  ASSERT_THAT(trainer({"--config", source_path("configs/" + task + "/demo.yaml"), "--work-dir",
                       "run", "--seed", "1", "--cfg-options", "runtime.threads=1"}),
              exits(0));
  EXPECT_THAT(series("run", "val", score).back(),
              testing::AllOf(testing::Gt(low), testing::Lt(high)));
}

INSTANTIATE_TEST_SUITE_P(
    Shipped, Demo,
    testing::Values(DemoTarget{"detection", "coco/bbox_mAP_50", 0.8},
                    DemoTarget{"segmentation", "mIoU", 70},
                    DemoTarget{"text_detection", "icdar/hmean", 0.8},
                    DemoTarget{"text_recognition", "recog/word_acc", 0.8},
                    DemoTarget{"video", "acc/top1", 0.9}, DemoTarget{"sign", "wer", -1, 20},
                    DemoTarget{"detection3d", kitti_score("Overall_3D_AP40_moderate"), 40}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace keel
