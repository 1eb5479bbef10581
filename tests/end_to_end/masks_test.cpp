// Masks that would crash a run or spoil it unnoticed, and what `trainer check` shows of them.

#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Not;

constexpr int kMaskSide = 16;

// LoadAnnotations is on line 3.
constexpr std::string_view kSaliencyConfig = R"(default_scope: mmseg
train_dataloader: &loader
  dataset: {pipeline: [{type: LoadImageFromFile}, {type: LoadAnnotations}],
            type: BaseSegDataset, data_prefix: {img_path: images, seg_map_path: masks}}
  batch_size: 4
val_dataloader: *loader
val_evaluator: {type: IoUMetric}
model:
  type: EncoderDecoder
  data_preprocessor:
    {type: SegDataPreProcessor, mean: [128, 128, 128], std: [64, 64, 64], size: [16, 16]}
  backbone: {type: ResNetV1c, depth: 18, stem_channels: 8, base_channels: 8, num_stages: 1,
             strides: [1], dilations: [1], out_indices: [0]}
  decode_head: {type: FCNHead, in_channels: 8, channels: 8, num_convs: 1, num_classes: 2,
                norm_cfg: {type: BN}}
optim_wrapper: {optimizer: {type: SGD, lr: 0.2, momentum: 0.9}}
train_cfg: {type: IterBasedTrainLoop, max_iters: 30, val_interval: 30}
randomness: {seed: 0}
runtime: {device: cpu, threads: 1}
)";

class Saliency : public TrainerTest {
 protected:
  Saliency() { config = scratch.write("duts.yaml", kSaliencyConfig); }

  // Eight images that are bright on one side. Their masks have `levels` from the edge of it
  // inwards.
  void write_data(const std::vector<int>& levels) const {
    for (int number = 0; number < 8; ++number) {
      std::vector<int> image;
      std::vector<int> mask;
      for (int pixel = 0; pixel < kMaskSide * kMaskSide; ++pixel) {
        const int depth = (number % 2 == 0 ? pixel % kMaskSide : pixel / kMaskSide) - 4 - number;
        image.push_back(depth < 0 ? 30 : 220);
        mask.push_back(depth < 0 ? 0 : levels[std::min<std::size_t>(depth, levels.size() - 1)]);
      }
      scratch.write(fmt::format("images/{}.jpg", number), png_of_values(image, kMaskSide));
      scratch.write(fmt::format("masks/{}.png", number), png_of_values(mask, kMaskSide));
    }
  }

  // Does to the config what the refusal says.
  void follow_advice(const Outcome& refused) const {
    const std::size_t start = refused.output.find("Add `") + 5;
    const std::string option =
        refused.output.substr(start, refused.output.find('`', start) - start);
    std::string text(kSaliencyConfig);
    constexpr std::string_view kStep = "LoadAnnotations";
    scratch.write("duts.yaml", text.insert(text.find(kStep) + kStep.size(), ", " + option));
  }

  void expect_refused_until_fixed(const std::string& finding) const {
    const Outcome refused = train("run");
    ASSERT_THAT(refused, exits(2, "masks/0.png: " + finding,
                               "Add `binarize: 128` to LoadAnnotations (", "duts.yaml:3)"));
    EXPECT_FALSE(fs::exists(scratch / "run/checkpoints/last"));
    EXPECT_THAT(refused.output, Not(mentions("loss")));

    follow_advice(refused);
    ASSERT_THAT(train("run"), exits(0, "val_dataloader: checking 8 masks"));
    EXPECT_GT(series("run", "val", "mIoU").back(), 70);
  }
};

TEST_F(Saliency, BlackAndWhiteMasksAreRefusedUntilTheNamedFixIsMade) {
  write_data({255});
  expect_refused_until_fixed("255 means \"ignore\", so the foreground would vanish");
}

TEST_F(Saliency, MasksWithGreyAreRefusedUntilTheNamedFixIsMade) {
  write_data({128, 255});
  expect_refused_until_fixed("label 128 is outside the 2 classes (0..1, ignore 255)");
}

TEST_F(Saliency, MasksThatChangeAfterTheStartStillReachNoLoss) {
  write_data({1});
  ASSERT_THAT(train("run", {"train_cfg.max_iters=2"}), exits(0));
  write_data({1, 2});
  EXPECT_THAT(resume("run"), exits(2, "their annotations have changed"));
  const Outcome resumed =
      trainer({"--config", config, "--work-dir", "run", "--resume", "--allow-changes"});
  EXPECT_THAT(resumed, exits(2, "label 2 is outside the 2 classes"));
  EXPECT_THAT(resumed.output, Not(mentions("checking 8 masks")));
  EXPECT_THAT(trainer({"test", "--config", config, "--checkpoint", checkpoint("run")}),
              exits(2, "label 2 is outside the 2 classes", "`ignore_index: 2`"));
}

TEST_F(Saliency, CheckShowsTheValuesOfMasksThatARunWouldRefuse) {
  write_data({128, 255});
  const Outcome refused = train("run", {}, {"check"});
  ASSERT_THAT(refused, exits(2, "a run would fail", "Add `binarize: 128`"));
  EXPECT_THAT(refused.output, testing::ContainsRegex("\n +128 +class 128 +8 +128 +6.25%"));
  EXPECT_THAT(refused.output, testing::ContainsRegex("\n +255 +ignored +8 +960 +46.88%"));
  const std::string striped = contents_of(scratch / "run/check/train_1.png");

  follow_advice(refused);
  const Outcome fixed = train("run", {}, {"check"});
  EXPECT_THAT(fixed, exits(0, "Nothing was found"));
  EXPECT_THAT(fixed.output, testing::ContainsRegex("\n +255 +class 1 +8 +960 "));
  EXPECT_NE(contents_of(scratch / "run/check/train_1.png"), striped);
}

}  // namespace
}  // namespace keel
