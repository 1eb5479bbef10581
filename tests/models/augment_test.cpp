// tests/parity compares these augmentations with MMPreTrain's, pixel by pixel. These tests need no
// Python.
#include "models/augment/batch_augment.h"
#include "models/augment/preprocessor.h"
#include "models/image/opencv.h"
#include "tests/models/component_test.h"

namespace keel {
namespace {

class Augment : public ComponentTest {
 protected:
  Augment() : ComponentTest("mmpretrain") {}

  at::Tensor transformed(const std::string& yaml, const at::Tensor& image, std::uint64_t seed = 0) {
    Sample sample{"image", {{kImage, image}}};
    Random random{RandomKey(seed)};
    build<Transform>(yaml, {registry})->apply(sample, random);
    return image_of(sample);
  }

  std::vector<int> levels_after(const std::string& yaml) {
    const at::Tensor result = transformed(
        "{prob: 1, " + yaml + "}", at::tensor({50, 100, 150, 200}, at::kByte).view({1, 4, 1}));
    return {result.const_data_ptr<std::uint8_t>(), result.const_data_ptr<std::uint8_t>() + 4};
  }

  // Each image has one level, which is its label. Gives the mixed pixels [4, 20, 30] and labels [4,
  // 4].
  std::pair<at::Tensor, at::Tensor> mixed(const std::string& yaml, std::uint64_t seed) {
    const InlineConfig config(yaml);
    config.options.set_scope("mmpretrain");
    const at::Tensor labels = at::arange(4);
    Fields batch{{kImage, labels.to(at::kByte).view({4, 1, 1, 1}).repeat({1, 20, 30, 1})}};
    RandomBatchAugment(config.options, registry).apply(batch, {RandomKey(seed), RandomKey(), 1});
    return {ImagePreprocessor({}, 1).forward(batch, {}).squeeze(1),
            mixed_labels(batch, labels, at::zeros({4, 4}))};
  }
};

TEST_F(Augment, OperationsChangeLevelsByTheirFormulas) {
  using testing::ElementsAre;
  EXPECT_THAT(levels_after("type: Invert"), ElementsAre(205, 155, 105, 55));
  EXPECT_THAT(levels_after("type: AutoContrast"), ElementsAre(0, 85, 170, 255));
  EXPECT_THAT(levels_after("type: Solarize, thr: 150"), ElementsAre(50, 100, 105, 55));
  EXPECT_THAT(levels_after("type: SolarizeAdd, magnitude: 200"), ElementsAre(250, 255, 150, 200));
  EXPECT_THAT(levels_after("type: Posterize, bits: 2"), ElementsAre(0, 64, 128, 192));
  EXPECT_THAT(levels_after("type: Posterize, magnitude_range: [4, 0], magnitude_level: 5"),
              ElementsAre(0, 64, 128, 192));
  EXPECT_THAT(levels_after("type: Brightness, magnitude: 0.5, random_negative_prob: 1"),
              ElementsAre(25, 50, 75, 100));
  EXPECT_THAT(levels_after("type: Contrast, magnitude: 1, random_negative_prob: 0"),
              ElementsAre(0, 75, 175, 255));
  EXPECT_THAT(refusal([&] { levels_after("type: Solarize"); }),
              mentions("either thr or magnitude_range"));
}

TEST_F(Augment, PoliciesTakeAnyImageAndLeaveTheDatasetsCopyAlone) {
  if (!has_opencv()) GTEST_SKIP() << "this build has no OpenCV";
  for (const char* yaml : {"{type: RandAugment, policies: timm_increasing, num_policies: 4, "
                           "magnitude_level: 9, magnitude_std: inf}",
                           "{type: AutoAugment, policies: imagenet}",
                           "{type: RandomErasing, erase_prob: 0.9, mode: rand, fill_std: 50}",
                           "{type: Cutout, shape: 9, prob: 0.9}"}) {
    Random random(RandomKey(3));
    int changed = 0;
    for (int trial = 0; trial < 40; ++trial) {
      const at::Tensor image =
          at::randint(256, {1 + random.below(20), 1 + random.below(20), 1 + trial % 2 * 2},
                      make_generator(RandomKey(trial)), at::kByte);
      const at::Tensor copy = image.clone();
      const at::Tensor result = transformed(yaml, image, trial);
      ASSERT_EQ(result.sizes(), image.sizes()) << yaml;
      ASSERT_TRUE(image.equal(copy)) << yaml;
      changed += result.equal(image) ? 0 : 1;
    }
    EXPECT_GT(changed, 10) << yaml;
  }
}

TEST_F(Augment, LabelsAreMixedAsThePixelsAre) {
  for (const std::string augment :
       {"type: Mixup", "type: CutMix", "type: CutMix, cutmix_minmax: [0.2, 0.8]"}) {
    int soft = 0;
    for (int seed = 0; seed < 20; ++seed) {
      const auto [pixels, labels] = mixed("augments: {alpha: 1, " + augment + "}", seed);
      EXPECT_TRUE(labels.sum(1).allclose(at::ones({4})));
      EXPECT_TRUE(pixels.mean({1, 2}).allclose(labels.mv(at::arange(4, at::kFloat)), 0, 1e-5))
          << augment;
      EXPECT_TRUE(augment == "type: Mixup" || pixels.equal(pixels.round()));
      soft += labels.amax(1).min().item<double>() < 0.99 ? 1 : 0;
    }
    EXPECT_GT(soft, 10) << augment;
  }
}

TEST_F(Augment, ABatchThatNoAugmentIsDrawnForStaysAsItIs) {
  const auto [pixels, labels] = mixed("{augments: [{type: Mixup, alpha: 1}], probs: 0}", 1);
  EXPECT_TRUE(labels.equal(at::eye(4)));
  EXPECT_TRUE(pixels.mean({1, 2}).equal(at::arange(4, at::kFloat)));
  EXPECT_THAT(
      refusal([&] { mixed("{augments: [{type: Mixup, alpha: 1}], probs: [0.5, 0.5]}", 1); }),
      mentions("probs"));
}

}  // namespace
}  // namespace keel
