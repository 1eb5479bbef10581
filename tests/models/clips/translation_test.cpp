// The configs of SLRT and of MMAction2 0.x, as they come out of their translation.
#include "runtime/config/writer.h"
#include "tests/support/trainer_test.h"

namespace keel::clips {
namespace {

class ClipConfigs : public testing::Test {
 protected:
  Node translated(const Words& settings = {}) const {
    std::vector<Override> overrides;
    for (const std::string& setting : settings) overrides.push_back(parse_override(setting));
    return load_config_file(file, overrides).settings();
  }

  // The value at `path` in YAML, or nothing.
  std::string at(const std::string& path, const Words& settings = {}) const {
    const Node config = translated(settings);
    const Node* value = config.find(path);
    return value ? to_inline_yaml(*value) : "";
  }

  Scratch scratch;
  fs::path file;
};

class SlrtConfig : public ClipConfigs {
 protected:
  SlrtConfig() { file = source_path("tests/fixtures/slrt.yaml"); }

  static std::string in_network(const std::string& setting) {
    return "model.RecognitionNetwork." + setting;
  }

  const Words rgb_alone{"data.input_streams=[rgb]",
                        "model.RecognitionNetwork={fuse_method: empty, pyramid: null, "
                        "cross_distillation: null}"};
};

TEST_F(SlrtConfig, KeepsSlrtsDefaultsAndOddities) {
  EXPECT_EQ(at("optim_wrapper.optimizer.type"), "Adam");
  EXPECT_EQ(at("randomness.seed"), "42");
  EXPECT_EQ(at("model.lateral.rgb2pose"), "false");
  EXPECT_EQ(at("model.heatmap_cfg.sigma"), "1.0");
  EXPECT_EQ(at("model.pyramid.head_weight_keypoint"), "0.3");
  EXPECT_EQ(at("model.cross_distillation.loss_weight"), "0.5");
  EXPECT_EQ(at("model.cross_distillation.loss_weight", {in_network("cross_distillation=null")}),
            "0.0");
  EXPECT_EQ(at("val_dataloader.dataset.lower_case"), "true");
  EXPECT_EQ(at("val_evaluator.beam_size") + at("test_evaluator.beam_size"), "23");
  EXPECT_EQ(at("test_dataloader.dataset.data_prefix.img", {"data.dataset_name=phoenix-2014t"}),
            "frames.zip/images");
}

TEST_F(SlrtConfig, OnlyASingleStreamLoadsS3dAndFixesItsFrozenStatistics) {
  EXPECT_EQ(at("model.s3d"), "{freeze_block: 1, frozen_norm_eval: false}");
  EXPECT_EQ(at("model.s3d", rgb_alone), "{freeze_block: 1, pretrained_ckpt: s3d_actioncls}");
  EXPECT_EQ(at("train_dataloader.dataset.keypoint_file", rgb_alone), "");
}

TEST_F(SlrtConfig, AnEarlierStageIsSlrtsFileOrElseKeelsRun) {
  const std::string written = scratch / "stage/ckpts/best.ckpt";
  const auto start = [&] {
    return *translated({in_network("pretrained_path_rgb=" + written)})
                .find("model.pretrained_path_rgb")
                ->get_if<std::string>();
  };
  EXPECT_EQ(start(), written);
  scratch.write("stage/checkpoints/best/manifest.json", "");
  EXPECT_EQ(start(), scratch / "stage/checkpoints/best");
  scratch.write("stage/ckpts/best.ckpt", "");
  EXPECT_EQ(start(), written);
}

TEST_F(SlrtConfig, WhatKeelLacksIsRefusedAtItsLine) {
  const std::string text = contents_of(file);
  const std::vector<std::array<std::string, 3>> edits{
      {"task: S2G", "task: S2T", "task is S2T"},
      {"Phoenix-2014", "csl-daily", "dataset_name cannot be"},
      {"level: word", "levle: word", "Did you mean 'level'"},
      {"color_jitter: true", "center_crop: true", "center_crop is true"},
      {"unit: epoch", "unit: step", "unit is step"},
      {"AdamW", "RMSprop", "optimizer cannot be"},
      {"{default:", "{head: 1, default:", "unknown key 'head'"},
      {"CosineAnnealing", "noam", "scheduler is noam"},
      {"{use_block: 4, in_channel", "{in_channel", "use_block is missing"},
      {"input_size: 16", "input_size: 32", "must be half of"},
      {"input_size: 16", "input_size: 16, confidence: true", "confidence is true"},
      {"triplehead_cat", "triplehead_plus", "fuse_method is triplehead_plus"},
      {"version: v1", "version: v2", "version is v2"},
      {"num_levels: 3, ", "", "num_levels is missing"},
      {"teacher_detach: True", "teacher_detach: False", "teacher_detach is false"},
      {"ensemble_last_teaches_rgb", "fuse_teaches_rgb", "types must be exactly"}};
  for (const auto& [written, edited, message] : edits) {
    const std::size_t place = text.find(written);
    const auto line = 1 + std::ranges::count(text.substr(0, place), '\n');
    file = scratch.write("edited.yaml", std::string(text).replace(place, written.size(), edited));
    EXPECT_THAT(refusal([&] { translated(); }),
                mentions(fmt::format("edited.yaml:{}", line), message));
  }
}

class MmactionConfig : public ClipConfigs {
 protected:
  MmactionConfig() {
    file = scratch.write("old.py", R"(
steps = [dict(type='SampleFrames', clip_len=2, test_mode=True, start_index=7),
         dict(type='DecordDecode'),
         dict(type='Normalize', mean=[1, 2, 3], std=[4, 5, 6]),
         dict(type='FormatShape', input_format='NCTHW')]
videos = dict(type='VideoDataset', ann_file='list', data_prefix='videos', pipeline=steps)
data = dict(videos_per_gpu=3, test_dataloader=dict(videos_per_gpu=2),
            train=videos, val=videos, test=videos)
model = dict(type='Recognizer3D', cls_head=dict(type='I3DHead', label_smooth_eps=0.1),
             train_cfg=None, test_cfg=dict(average_clips='score'))
optimizer = dict(type='SGD', lr=0.1)
total_epochs = 1
)");
  }
};

TEST_F(MmactionConfig, KeepsTheOldDefaults) {
  EXPECT_EQ(at("default_scope"), "mmaction");
  EXPECT_EQ(at("model.cls_head"), "{type: I3DHead, average_clips: score}");
  EXPECT_EQ(at("model.data_preprocessor.to_rgb"), "false");
  EXPECT_EQ(at("val_dataloader.dataset.pipeline.0"),
            "{type: SampleFrames, clip_len: 2, test_mode: true, test_placement: centered}");
  EXPECT_EQ(at("val_dataloader.dataset.data_prefix"), "{video: videos}");
  EXPECT_EQ(at("val_dataloader.batch_size") + at("test_dataloader.batch_size"), "32");
  EXPECT_EQ(at("val_evaluator.0.metric_list"), "[top_k_accuracy]");
}

TEST_F(MmactionConfig, SavesTheBestByItsFirstMetricUnlessToldOtherwise) {
  const std::string key = "default_hooks.checkpoint.save_best";
  EXPECT_EQ(at(key), "auto");
  EXPECT_EQ(at(key, {"evaluation.metrics=[mean_class_accuracy, top_k_accuracy]"}), "acc/mean1");
  EXPECT_EQ(at(key, {"evaluation.save_best=top5_acc"}), "acc/top5");
  EXPECT_EQ(at(key, {"evaluation.save_best=null"}), "");
}

TEST_F(MmactionConfig, OtherWaysToTrainBecomeComponentsThatKeelLacks) {
  EXPECT_EQ(at("custom_hooks.0.type", {"precise_bn={num_iters: 5}"}), "PreciseBNHook");
  EXPECT_THAT(at("train_dataloader.sampler.type", {"omnisource=true"}), mentions("omnisource"));
  EXPECT_THAT(at("train_dataloader.dataset.type", {"data.train.sample_by_class=true"}),
              mentions("with sample_by_class"));
}

}  // namespace
}  // namespace keel::clips
