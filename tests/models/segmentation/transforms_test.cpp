#include "keel/models.h"
#include "models/image/distortion_simd.h"
#include "models/image/opencv.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/data/transform.h"
#include "tests/support/expect.h"

namespace keel::segmentation {
namespace {

using Levels = std::vector<std::uint8_t>;

Pipeline mask_pipeline(const std::string& steps) {
  Registry registry;
  register_models(registry);
  const InlineConfig config("pipeline: [" + steps + "]");
  config.options.set_scope("mmseg");
  return {config.options.sections("pipeline"), registry};
}

// Every channel of its image is the mask.
Sample painted(const at::Tensor& mask) {
  return {"painted", {{kImage, mask.unsqueeze(2).repeat({1, 1, 3})}, {kMask, mask}}};
}

Sample painted_row(const Levels& labels) {
  return painted(at::tensor(labels, at::kByte).unsqueeze(0));
}

Sample after(const std::string& steps, Sample sample) {
  mask_pipeline(steps).apply(sample, RandomKey(1));
  return sample;
}

Levels levels_of(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.contiguous();
  const auto* first = dense.const_data_ptr<std::uint8_t>();
  return {first, first + dense.numel()};
}

Levels mask_after(const std::string& steps, const Levels& labels) {
  return levels_of(after(steps, painted_row(labels)).fields.at(kMask));
}

at::Tensor any_bytes(Size size, Random& random) {
  Levels levels(size.height * size.width);
  for (std::uint8_t& level : levels) level = random.below(256);
  return at::tensor(levels, at::kByte).view({size.height, size.width});
}

TEST(MaskGeometryProperty, LabelsStayOnTheirPixelsThroughAnyPipeline) {
  const std::vector<std::string> steps{
      "{type: RandomFlip, prob: 0.9, direction: [horizontal, vertical, diagonal]}",
      "{type: RandomCrop, crop_size: [20, 33], cat_max_ratio: 0.75}",
      "{type: CenterCrop, crop_size: [31, 17]}",
      "{type: Pad, size_divisor: 16, pad_val: 255}",
      "{type: Pad, size: [70, 50], pad_val: {img: 7, seg: 7}}",
      "{type: Pad, pad_to_square: true, padding_mode: reflect}",
      "{type: Resize, scale: [83, 50], keep_ratio: true, interpolation: nearest}",
      "{type: Resize, scale: [23, 41], interpolation: nearest, backend: pillow}",
      "{type: RandomResize, scale: [90, 60], ratio_range: [0.1, 2], interpolation: nearest}",
      "{type: RandomChoiceResize, scales: [[1, 1], [48, 77]], interpolation: nearest}",
      "{type: ResizeToMultiple, size_divisor: 7, interpolation: nearest}"};
  Random random(RandomKey(30));
  for (int trial = 0; trial < 400; ++trial) {
    std::string chosen;
    for (int i = 0; i < 3; ++i) chosen += steps[random.below(std::ssize(steps))] + ", ";
    SCOPED_TRACE(fmt::format("trial {}: {}", trial, chosen));
    const at::Tensor given = any_bytes({1 + random.below(60), 1 + random.below(60)}, random);
    const at::Tensor copy = given.clone();
    Sample sample = painted(given);
    mask_pipeline(chosen + "{type: PackSegInputs}").apply(sample, RandomKey(trial));
    ASSERT_TRUE(sample.fields.at(kMask).equal(sample.fields.at(kImage).select(2, 1)));
    ASSERT_TRUE(given.equal(copy));
  }
}

TEST(MaskGeometry, ResizingPicksTheLabelsThatEachLibraryPicks) {
  EXPECT_EQ(mask_after("{type: Resize, scale: [4, 1]}", {0, 90, 200}), (Levels{0, 0, 90, 200}));
  EXPECT_EQ(mask_after("{type: Resize, scale: [4, 1], backend: pillow}", {0, 90, 200}),
            (Levels{0, 90, 90, 200}));
  // 17 * 6 / 34 is 3, and OpenCV's step falls just short of it.
  EXPECT_EQ(mask_after("{type: Resize, scale: [34, 1]}", {0, 1, 2, 3, 4, 5})[17], 2);
}

TEST(MaskGeometry, PaddingIsIgnoredAndFlippingSwapsLabels) {
  EXPECT_EQ(mask_after("{type: Pad, size: [3, 1], pad_val: 9}", {4, 5}), (Levels{4, 5, 255}));
  const std::string flip = "{type: RandomFlip, swap_seg_labels: [[1, 2]], prob: ";
  EXPECT_EQ(mask_after(flip + "1}", {1, 1, 2, 3}), (Levels{3, 1, 2, 2}));
  EXPECT_EQ(mask_after(flip + "0}", {1, 1, 2, 3}), (Levels{1, 1, 2, 3}));
}

TEST(MaskGeometry, ResizesGiveUpstreamsSizes) {
  const auto size_after = [](const std::string& step) {
    const Sample sample = after(step, painted(at::zeros({30, 100}, at::kByte)));
    EXPECT_EQ(size_of(sample.fields.at(kImage)), size_of(sample.fields.at(kMask)));
    return size_of(sample.fields.at(kMask));
  };
  EXPECT_EQ(size_after("{type: ResizeToMultiple}"), (Size{32, 128}));
  EXPECT_EQ(size_after("{type: ResizeShortestEdge, scale: [90, 60], max_size: 999}"),
            (Size{60, 200}));
  EXPECT_EQ(size_after("{type: ResizeShortestEdge, scale: 60, max_size: 150}"), (Size{45, 150}));
}

TEST(MaskGeometry, RotationIsClockwiseAndItsCornersAreIgnored) {
  if (!has_opencv()) GTEST_SKIP();
  const Sample square = painted(at::tensor({1, 2, 3, 4}, at::kByte).view({2, 2}));
  const Sample turned = after("{type: RandomRotate, prob: 1, degree: [90, 90]}", square);
  EXPECT_EQ(levels_of(turned.fields.at(kMask)), (Levels{3, 1, 4, 2}));
  EXPECT_TRUE(turned.fields.at(kMask).equal(turned.fields.at(kImage).select(2, 0)));

  const Sample grown =
      after("{type: RandomRotate, prob: 1, degree: [45, 45], auto_bound: true, pad_val: 9}",
            painted(at::ones({10, 10}, at::kByte)));
  EXPECT_EQ(size_of(grown.fields.at(kMask)), (Size{14, 14}));
  EXPECT_EQ(levels_of(grown.fields.at(kMask)).front(), kVoid);
  EXPECT_EQ(levels_of(grown.fields.at(kImage)[0][0]), (Levels{9, 9, 9}));
}

TEST(MaskGeometry, AMisplacedLoadAnnotationsIsNamed) {
  Sample sample = painted_row({1, 2, 3});
  sample.fields[kImage] = allocate_image({2, 6}, 3);
  for (const char* step : {"{type: RandomCrop, crop_size: 2}", "{type: Pad, size: 8}"}) {
    EXPECT_THAT(refusal([&] { after(step, sample); }),
                mentions("mask is 3 x 1", "6 x 2", "Move LoadAnnotations"));
  }
  sample.fields.erase(kMask);
  EXPECT_THAT(
      refusal([&] { after("{type: RandomCrop, crop_size: 2, cat_max_ratio: 0.75}", sample); }),
      mentions("Put LoadAnnotations before it"));
}

// How many of 300 crops of two pixels are `wanted`.
int count_crops(const std::string& options, const Levels& labels, const Levels& wanted) {
  const Pipeline crop = mask_pipeline("{type: RandomCrop, crop_size: [1, 2], " + options + "}");
  int count = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Sample sample = painted_row(labels);
    crop.apply(sample, RandomKey(trial));
    count += levels_of(sample.fields.at(kMask)) == wanted;
  }
  return count;
}

TEST(BalancedCrop, RedrawsWhileOneClassFillsWhatIsNotIgnored) {
  const Levels labels{255, 0, 1, 7, 7};
  EXPECT_NEAR(count_crops("cat_max_ratio: 1", labels, {0, 1}), 75, 25);
  EXPECT_NEAR(count_crops("cat_max_ratio: 0.75", labels, {0, 1}), 150, 25);
  // Eleven draws all miss one place in four 4.2% of the time.
  EXPECT_NEAR(count_crops("cat_max_ratio: 0.75, ignore_index: 7", labels, {0, 1}), 287, 10);
  EXPECT_EQ(count_crops("cat_max_ratio: 0.75", {255, 255, 255}, {255, 255}), 300);
}

Levels distorted(const ByteDistortion& how, const Levels& pixels) {
  Levels result(pixels.size());
  distort(how, pixels.data(), result.data(), std::ssize(pixels) / 3);
  return result;
}

TEST(Distortion, GivesUpstreamsLevels) {
  const Levels pixels{10, 200, 90, 250, 3, 128, 77, 77, 77, 0, 30, 255};
  EXPECT_EQ(distorted({.brightness = -10.5F, .contrast_before = 1.25F}, pixels),
            (Levels{0, 236, 98, 255, 0, 146, 82, 82, 82, 0, 23, 255}));
  EXPECT_EQ(distorted({.saturation = 0.6F}, pixels),
            (Levels{86, 200, 135, 250, 101, 175, 77, 77, 77, 101, 122, 255}));
  EXPECT_EQ(
      distorted({.saturation = 1.4F, .shift = HsvShift{-17}, .contrast_after = 1.25F}, pixels),
      (Levels{0, 250, 250, 255, 20, 0, 96, 96, 96, 137, 0, 255}));
}

TEST(DistortionProperty, APixelsPlaceDoesNotMatter) {
  Random random(RandomKey(31));
  const ByteDistortion how{9.5F, 0.8F, 1.3F, HsvShift{11}, 1.1F};
  for (std::int64_t count = 1; count < 50; ++count) {
    const Levels pixels = levels_of(any_bytes({count, 3}, random));
    const Levels together = distorted(how, pixels);
    for (std::int64_t i = 0; i < 3 * count; i += 3) {
      ASSERT_EQ(distorted(how, {pixels.begin() + i, pixels.begin() + i + 3}),
                Levels(together.begin() + i, together.begin() + i + 3));
    }
  }
}

TEST(Distortion, TakesEachStepHalfOfTheTimeAndLeavesTheMask) {
  const Pipeline pipeline = mask_pipeline("{type: PhotoMetricDistortion}");
  Random random(RandomKey(32));
  Sample given = painted(any_bytes({4, 4}, random));
  given.fields[kImage] = any_bytes({4, 12}, random).view({4, 4, 3});
  int unchanged = 0;
  for (int trial = 0; trial < 1600; ++trial) {
    Sample sample = given;
    pipeline.apply(sample, RandomKey(trial));
    ASSERT_TRUE(sample.fields.at(kMask).is_same(given.fields.at(kMask)));
    unchanged += sample.fields.at(kImage).equal(given.fields.at(kImage));
  }
  EXPECT_NEAR(unchanged, 100, 30);
}

TEST(MaskTransforms, BadOptionsAreRefused) {
  for (const auto& [step, problem] : Named<std::string>{
           {"{type: RandomCrop, crop_size: 8, cat_max_ratio: 75}", "cat_max_ratio"},
           {"{type: Pad, size: 8, pad_val: {seg: 256}}", "pad_val.seg"},
           {"{type: RandomFlip, prob: 1, swap_seg_labels: [[1]]}", "pairs of labels"},
           {"{type: RandomRotate, prob: 1, degree: [1, 2, 3]}", "one number or two"},
           {"{type: RandomRotate, prob: 1, degree: 5, center: [0, 0], auto_bound: true}", "center"},
           {"{type: ResizeShortestEdge, scale: 8}", "max_size is missing"}}) {
    EXPECT_THAT(refusal([&] { mask_pipeline(step); }), mentions("test.yaml:1", problem));
  }
}

}  // namespace
}  // namespace keel::segmentation
