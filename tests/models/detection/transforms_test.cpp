#include "keel/models.h"
#include "models/image/image.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "runtime/data/data_source.h"
#include "runtime/data/transform.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"

namespace keel::detection {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

Pipeline make_pipeline(const std::string& steps) {
  Registry registry;
  register_models(registry);
  const InlineConfig config("pipeline: [" + steps + "]");
  config.options.set_scope("mmdet");
  return {config.options.sections("pipeline"), registry};
}

// A black image in which box i fills channel i, and has the label i. The odd ones are ignored.
Sample scene(Size size, const std::vector<Box>& boxes) {
  const at::Tensor image = allocate_image(size, 3).zero_();
  std::vector<std::int64_t> corners;
  for (std::int64_t i = 0; const Box& box : boxes) {
    crop(image, box).select(2, i++).fill_(255);
    corners.insert(corners.end(),
                   {box.left, box.top, box.left + box.size.width, box.top + box.size.height});
  }
  const at::Tensor labels = at::arange(std::ssize(boxes));
  return {"scene",
          {{kImage, image},
           {kBoxes, at::tensor(corners, at::kFloat).view({labels.size(0), 4})},
           {kLabels, labels},
           {kIgnored, labels % 2 == 1}}};
}

Sample any_scene(Random& random) {
  const Size size{40 + random.below(60), 40 + random.below(60)};
  std::vector<Box> boxes(random.below(4));
  for (Box& box : boxes) {
    box.size = {10 + random.below(30), 10 + random.below(30)};
    box.top = random.below(size.height - box.size.height);
    box.left = random.below(size.width - box.size.width);
  }
  return scene(size, boxes);
}

Sample transformed(const std::string& steps, Sample sample) {
  make_pipeline(steps).apply(sample, RandomKey(1));
  return sample;
}

void expect_boxes_frame_their_paint(const Sample& sample, float tolerance) {
  const auto boxes = boxes_of(sample);
  ASSERT_EQ(sample.fields.at(kLabels).size(0), boxes.size());
  ASSERT_TRUE(sample.fields.at(kIgnored).equal(sample.fields.at(kLabels) % 2 == 1));
  for (std::int64_t i = 0; const Rectangle& box : boxes) {
    const auto label = sample.fields.at(kLabels)[i++].item<std::int64_t>();
    const at::Tensor paint = sample.fields.at(kImage).select(2, label).nonzero();
    if (std::min(box.width(), box.height()) < 2 * tolerance) continue;  // Resizing may lose it.
    const auto [first, last] = paint.aminmax(0);
    EXPECT_NEAR(box.top, first[0].item<float>(), tolerance);
    EXPECT_NEAR(box.left, first[1].item<float>(), tolerance);
    EXPECT_NEAR(box.bottom, last[0].item<float>() + 1, tolerance);
    EXPECT_NEAR(box.right, last[1].item<float>() + 1, tolerance);
  }
}

std::string crop_step(std::string_view type, std::string_view size) {
  return fmt::format(
      "{{type: RandomCrop, crop_type: {}, crop_size: [{}], allow_negative_crop: true}}", type,
      size);
}

const std::vector<std::string>& exact_steps() {
  static const std::vector<std::string> steps{
      "{type: RandomFlip, prob: 0.9, direction: [horizontal, vertical, diagonal]}",
      crop_step("absolute", "30, 45"),
      crop_step("absolute_range", "25, 70"),
      crop_step("relative", "0.5, 0.8"),
      crop_step("relative_range", "0.3, 0.6"),
      "{type: MinIoURandomCrop}",
      "{type: Expand, ratio_range: [1, 2], prob: 0.9}",
      "{type: Pad, size_divisor: 32}",
      "{type: Pad, pad_to_square: true}",
      "{type: FilterAnnotations, min_gt_bbox_wh: [15, 15], keep_empty: false}",
      "{type: RandomChoice, transforms: [[{type: Expand}, {type: MinIoURandomCrop}], []]}"};
  return steps;
}

const std::vector<std::string>& resizing_steps() {
  static const std::vector<std::string> steps{
      "{type: Resize, scale: [133, 80], keep_ratio: true, interpolation: nearest}",
      "{type: Resize, scale_factor: [0.6, 1.7], interpolation: nearest}",
      "{type: RandomResize, scale: [[90, 40], [120, 80]], interpolation: nearest}",
      "{type: RandomResize, scale: [90, 60], ratio_range: [0.5, 2], interpolation: nearest}",
      "{type: RandomChoiceResize, scales: [[48, 133], [80, 133]], interpolation: nearest}"};
  return steps;
}

TEST(BoxGeometryProperty, BoxesStayOnTheirObjectsThroughAnyPipeline) {
  Random random(RandomKey(20));
  const auto any_of = [&](const auto& steps) { return steps[random.below(std::ssize(steps))]; };
  for (int trial = 0; trial < 400; ++trial) {
    std::string steps = any_of(exact_steps()) + ", " + any_of(exact_steps());
    const bool resizes = trial % 2 == 1;
    if (resizes) steps += ", " + any_of(resizing_steps());
    SCOPED_TRACE(fmt::format("trial {}: {}", trial, steps));
    Sample sample = any_scene(random);
    const at::Tensor given = sample.fields.at(kBoxes);
    const at::Tensor copy = given.clone();
    make_pipeline(steps).apply(sample, RandomKey(trial));
    expect_boxes_frame_their_paint(sample, resizes ? 1.0F : 0.0F);
    ASSERT_TRUE(given.equal(copy));
  }
}

TEST(BoxGeometry, EveryTransformTakesASampleWithoutBoxFields) {
  const std::vector<std::string> others{"{type: RandomCrop, crop_size: [5, 5]}",
                                        "{type: FilterAnnotations}",
                                        "{type: PhotoMetricDistortion}", "{type: PackDetInputs}"};
  for (const auto& steps : {exact_steps(), resizing_steps(), others}) {
    for (const std::string& step : steps) {
      for (const Size size : {Size{50, 60}, Size{1, 1}}) {
        const Sample sample =
            transformed(step, {"bare", {{kImage, allocate_image(size, 3).zero_()}}});
        EXPECT_FALSE(sample.fields.contains(kBoxes)) << step;
      }
    }
  }
}

TEST(BoxGeometry, ResizeRoundsTheSizeAndScalesByWhatItGot) {
  const std::string fit = "{type: Resize, scale: [1333, 800], keep_ratio: true}";
  const Sample sample = transformed(fit, scene({427, 640}, {{0, 320, {427, 320}}}));
  EXPECT_EQ(size_of(sample.fields.at(kImage)), (Size{800, 1199}));
  EXPECT_THAT(boxes_of(sample), ElementsAre(FieldsAre(599.5F, 0, 1199, testing::FloatEq(800))));
  const at::Tensor factor = at::tensor({1199.0 / 640, 800.0 / 427}, at::kDouble);
  EXPECT_TRUE(sample.fields.at(kScaleFactor).equal(factor));
  const Sample twice = transformed("{type: Resize, scale_factor: 2}", sample);
  EXPECT_TRUE(twice.fields.at(kScaleFactor).equal(factor * 2));
}

TEST(BoxGeometry, ClippingCanBeTurnedOff) {
  const Sample whole = scene({10, 10}, {{0, 0, {10, 10}}});
  const auto width_after = [&](const std::string& steps) {
    return boxes_of(transformed(steps, whole))[0].width();
  };
  const std::string loose = "{type: RandomCrop, crop_size: [4, 4], bbox_clip_border: false}";
  EXPECT_EQ(width_after("{type: RandomCrop, crop_size: [4, 4]}"), 4);
  EXPECT_EQ(width_after(loose), 10);
  EXPECT_EQ(width_after(loose + ", {type: Resize, scale: 8}"), 8);
  EXPECT_EQ(width_after(loose + ", {type: Resize, scale: 8, clip_object_border: false}"), 20);
}

TEST(BoxGeometry, DegenerateBoxesAreDroppedWithTheirLabels) {
  Sample sample = scene({4, 4}, {});
  sample.fields[kBoxes] = at::tensor({0.F, 0.F, 0.F, 1.F, 2.F, 2.F, 1.F, 1.F, 0.F, 0.F,
                                      NAN, 1.F, 1.F, 1.F, 2.F, 3.F, 0.F, 0.F, 1.F, INFINITY})
                              .view({5, 4});
  sample.fields[kLabels] = at::arange(5);
  sample.fields.erase(kIgnored);
  drop_degenerate_boxes(sample);
  EXPECT_THAT(boxes_of(sample), ElementsAre(FieldsAre(1, 1, 2, 3)));
  EXPECT_EQ(sample.fields.at(kLabels).item<int>(), 3);
}

TEST(BoxGeometry, ADatasetGivesNoDegenerateBoxEvenWithoutPacking) {
  Registry registry;
  register_models(registry);
  Log log;
  // CenterCrop flattens the boxes that are outside it against its border.
  const InlineConfig config(
      "{type: GeneratedObjects, size: 40,"
      " pipeline: [{type: LoadAnnotations}, {type: CenterCrop, crop_size: 20}]}");
  const auto dataset = registry.build<Dataset>(config.options, {registry, log});
  std::size_t dropped = 0;
  for (std::int64_t i = 0; i < dataset->size(); ++i) {
    const Sample sample = dataset->load(i, RandomKey());
    for (const Rectangle& box : boxes_of(sample)) EXPECT_GT(box.width() * box.height(), 0);
    dropped += dataset->categories(i).size() - boxes_of(sample).size();
  }
  EXPECT_GT(dropped, 10);
}

TEST(AspectRatioBatchSampler, GroupsByTheShapesOfTheImages) {
  Registry registry;
  register_runtime(registry);
  register_models(registry);
  Log log;
  const InlineConfig config(
      "batch_sampler: {type: AspectRatioBatchSampler, drop_last: true}\n"
      "dataset: {type: RepeatDataset, times: 2, dataset: {type: GeneratedObjects, size: 21}}");
  const DataSource source(config.options, {registry, log}, DataSource::Use::training, 1);
  BatchPlan plan(source.dataset->size(), {4, 1}, source.sampling, RandomKey());
  ASSERT_EQ(plan.steps_per_epoch(), 10);
  for (std::int64_t step = 1; step < 10; ++step) {
    std::set<bool> upright;
    const auto batches = plan.share(step, 0, 1);
    for (const auto& [index, key] : batches[0].samples) {
      const Size size = size_of(source.dataset->load(index, key).fields.at(kImage));
      upright.insert(size.height > size.width);
    }
    EXPECT_EQ(upright.size(), 1) << step;
  }
}

TEST(Rejection, ACropWithoutAnObjectIsDrawnAgain) {
  const Pipeline pipeline = make_pipeline("{type: RandomCrop, crop_size: [10, 10]}");
  const Sample given = scene({10, 40}, {{0, 0, {10, 20}}});
  int first_draws_rejected = 0;
  for (int trial = 0; trial < 100; ++trial) {
    Sample sample = given;
    pipeline.apply(sample, RandomKey(trial));
    ASSERT_EQ(boxes_of(sample).size(), 1);
    expect_boxes_frame_their_paint(sample, 0);
    try {
      Random once{RandomKey(trial)};
      pipeline.apply(sample = given, once);
    } catch (const RejectedSample&) {
      ++first_draws_rejected;
    }
  }
  EXPECT_GT(first_draws_rejected, 20);
}

TEST(Rejection, EndsWithTheSampleAndTheTransform) {
  const auto filter = [] {
    transformed("{type: FilterAnnotations}", scene({9, 9}, {{0, 0, {1, 5}}}));
  };
  EXPECT_THAT(filter, testing::ThrowsMessage<RejectedSample>(
                          mentions("scene: in 10 tries, FilterAnnotations (test.yaml:1)")));
}

TEST(Pad, FillsInEachMode) {
  const auto row_after = [](const std::string& option) {
    const at::Tensor row = at::tensor({1, 2, 3}, at::kByte).view({1, 3, 1}).expand({1, 3, 3});
    const Sample sample =
        transformed("{type: Pad, size: [8, 2], " + option + "}", {"row", {{kImage, row}}});
    const at::Tensor red = sample.fields.at(kImage)[0].select(1, 2).contiguous();
    return fmt::format("{}", fmt::join(std::span(red.const_data_ptr<std::uint8_t>(), 8), ""));
  };
  EXPECT_EQ(row_after("pad_val: 7"), "12377777");
  EXPECT_EQ(row_after("pad_val: {img: [7, 8, 9], seg: 255}"), "12399999");
  EXPECT_EQ(row_after("padding_mode: edge"), "12333333");
  EXPECT_EQ(row_after("padding_mode: reflect"), "12321232");
  EXPECT_EQ(row_after("padding_mode: symmetric"), "12332112");
}

TEST(PhotoMetricDistortion, ScalesUnclippedFloatsAndShufflesChannels) {
  const Pipeline pipeline = make_pipeline(
      "{type: PhotoMetricDistortion, brightness_delta: 0, hue_delta: 0, contrast_range: [2, 2],"
      " saturation_range: [0.5, 0.5]}");
  std::set<std::vector<long>> colours;
  std::set<std::multiset<long>> levels;
  for (int trial = 0; trial < 600; ++trial) {
    Sample sample{"dot", {{kImage, at::tensor({40, 100, 200}, at::kByte).view({1, 1, 3})}}};
    pipeline.apply(sample, RandomKey(trial));
    const auto* pixel = image_of(sample).const_data_ptr<float>();
    const std::vector colour{std::lround(pixel[0]), std::lround(pixel[1]), std::lround(pixel[2])};
    colours.insert(colour);
    levels.emplace(colour.begin(), colour.end());
  }
  EXPECT_THAT(levels, ElementsAre(ElementsAre(40, 100, 200), ElementsAre(80, 200, 400),
                                  ElementsAre(120, 150, 200), ElementsAre(240, 300, 400)));
  EXPECT_EQ(colours.size(), 4 * 6);
}

TEST(RandomChoice, ChoosesAsOftenAsItSays) {
  const Pipeline pipeline = make_pipeline(
      "{type: RandomChoice, prob: [0.2, 0, 0.8], transforms: [{type: Pad, size: 2},"
      " {type: Pad, size: 3}, [{type: RandomApply, prob: 0.25, transforms: {type: Pad, size: "
      "4}}]]}");
  std::array<double, 5> shares{};
  for (int trial = 0; trial < 2000; ++trial) {
    Sample sample = scene({1, 1}, {});
    pipeline.apply(sample, RandomKey(trial));
    shares.at(image_of(sample).size(0)) += 1.0 / 2000;
  }
  EXPECT_THAT(shares, testing::Pointwise(testing::DoubleNear(0.03), {0.0, 0.6, 0.2, 0.0, 0.2}));
}

TEST(DetectionTransforms, RefuseOptionsThatContradictOneAnother) {
  for (const auto& [step, message] : Named<std::string>{
           {"{type: Pad, size: 4, size_divisor: 2}", "needs either size"},
           {"{type: RandomResize, scale: [4, 4]}", "one size with a ratio_range"},
           {"{type: RandomCrop, crop_size: [4, 4], crop_type: relative}", "must be at most 1"},
           {"{type: RandomCrop, crop_size: [5, 4], crop_type: absolute_range}", "low to high"},
           {"{type: RandomChoice, transforms: [[], []], prob: [0.5, 0.6]}", "a sum of 1"},
           {"{type: RandomChoice, transforms: [[], [{type: Expand, porb: 1}]]}",
            "test.yaml:1: unknown key 'porb' in pipeline.0.transforms.1.0"}}) {
    EXPECT_THAT(refusal([&, &steps = step] { make_pipeline(steps); }), mentions(message));
  }
}

}  // namespace
}  // namespace keel::detection
