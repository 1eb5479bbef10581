// Evaluation of masks: its memory, its processes, and the files that it saves.

#include <fstream>

#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class SegmentationScores : public TrainerTest {
 protected:
  SegmentationScores() {
    config = scratch.write("run.yaml", R"(
default_scope: mmseg
model:
  type: EncoderDecoder
  data_preprocessor: {type: SegDataPreProcessor, mean: [128, 128, 128], std: [64, 64, 64]}
  backbone: {type: ResNetV1c, depth: 18, stem_channels: 8, base_channels: 4, num_stages: 1,
             strides: [1], dilations: [1], out_indices: [0]}
  decode_head: {type: FCNHead, in_channels: 4, in_index: 0, channels: 4, num_classes: 2}
train_dataloader:
  batch_size: 4
  dataset:
    {type: GeneratedRegions, size: 32, num_classes: 2,
     pipeline: [{type: LoadAnnotations}, {type: Resize, scale: 32}]}
optim_wrapper: {optimizer: {type: SGD, lr: 0.1}}
train_cfg: {by_epoch: true, max_epochs: 8, val_interval: 8}
val_dataloader:
  batch_size: 2
  num_workers: 1
  dataset:
    {type: GeneratedRegions, size: 7, num_classes: 2, seed: 1,
     pipeline: [{type: Resize, scale: 32, keep_ratio: true}, {type: LoadAnnotations}]}
val_evaluator: [{type: IoUMetric, iou_metrics: [mIoU, mFscore]}, {type: SaliencyMetric}]
randomness: {seed: 0}
runtime: {device: cpu}
)");
  }

  void SetUp() override { ASSERT_THAT(train("run"), exits(0, "By class", "background")); }

  Words test_words(const std::string& run, const Words& options) const {
    return Words{"test",       "--config", config,         "--checkpoint", checkpoint("run"),
                 "--work-dir", run,        "--cfg-options"} +
           options;
  }

  Json scores(const std::string& run) const {
    Json line = metrics(run).back();
    for (const char* name : {"phase", "step", "epoch"}) line.erase(name);
    return line;
  }

  std::int64_t peak_kibibytes(int images) const {
    const Words options{"val_dataloader.dataset.image_size=640",
                        fmt::format("val_dataloader.dataset.size={}", images)};
    Child child(Words{binary_path("trainer")} + test_words("memory", options), scratch.path());
    std::int64_t peak = 0;
    eventually([&] {
      std::ifstream status(fmt::format("/proc/{}/status", child.pid()));
      for (std::string word; status >> word;) {
        if (word == "VmHWM:") status >> peak;
      }
      return !child.is_running();
    });
    EXPECT_THAT(child.wait(), exits(0));
    return peak;
  }
};

TEST_F(SegmentationScores, TenTimesTheImagesTakeNoMoreMemory) {
  // The labels predicted for the further images would alone take 42 MiB.
  const std::int64_t few = peak_kibibytes(16);
  EXPECT_GT(few, 0);
  EXPECT_LT(peak_kibibytes(160), few + 16 * 1024L);
}

TEST_F(SegmentationScores, SavedPredictionsScoreTheSame) {
  const Words saving{"val_evaluator.0.output_dir=labels", "val_evaluator.1.output_dir=maps"};
  ASSERT_THAT(trainer(test_words("test", saving) + Words{"--nproc", "2"}),
              exits(0, "are in labels"));
  const Json expected = scores("run");
  EXPECT_GT(expected.at("mIoU"), 50);
  EXPECT_EQ(scores("test"), expected);

  const auto score = [&](const std::string& folder, const std::string& metric) {
    const fs::path file = scratch.write("score.yaml", "_base_: run.yaml\nval_evaluator: " + metric);
    EXPECT_THAT(
        trainer({"score", "--config", file, "--predictions", folder, "--work-dir", "score"}),
        exits(0));
    return scores("score");
  };
  Json both = score("labels", "[{type: IoUMetric, iou_metrics: [mIoU, mFscore]}]");
  both.update(score("maps", "[{type: SaliencyMetric}]"));
  EXPECT_EQ(both, expected);
}

}  // namespace
}  // namespace keel
