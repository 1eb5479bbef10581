// Datasets of images and masks, the decoding of masks, and their check.

#include <numeric>

#include <ATen/ATen.h>

#include "keel/models.h"
#include "models/image/decode_mask.h"
#include "models/image/opencv.h"
#include "models/tasks/segmentation/data/mask_check.h"
#include "models/tasks/segmentation/fields.h"
#include "runtime/data/survey_report.h"
#include "runtime/data/wrappers.h"
#include "tests/models/encode.h"
#include "tests/support/expect.h"
#include "tests/support/mask_png.h"
#include "tests/support/scratch.h"

namespace keel::segmentation {
namespace {

using testing::ElementsAre;
using testing::Not;
using Values = std::vector<int>;

// Images of one row, and their masks. In its configs the dataset is on line 1 and LoadAnnotations
// on line 3.
class Masks : public testing::Test {
 protected:
  Masks() {
    register_models(registry);
    register_dataset_wrappers(registry);
    log.copy_to_file(scratch / "log");
  }

  void add_file(const std::string& name, const std::string& mask, int width) const {
    scratch.write("images/" + name + ".jpg", png_of_values(Values(width), width));
    scratch.write("masks/" + name + ".png", mask);
  }

  void add(const std::string& name, const Values& values, const PngKind& kind = {}) const {
    const int width = static_cast<int>(values.size()) / (kind.rgb ? 3 : 1);
    add_file(name, png_of_values(values, width, kind), width);
  }

  std::string settings(const std::string& more, const std::string& loading = "",
                       const std::string& type = "BaseSegDataset") const {
    const bool has_folders = more.find("data_prefix") != std::string::npos;
    return fmt::format(
        "{{type: {}, _scope_: mmseg, data_root: {}, {}\n pipeline: [{{type: LoadImageFromFile}},\n"
        " {{type: LoadAnnotations, {}}}], {}}}",
        type, scratch.path().string(),
        has_folders ? "" : "data_prefix: {img_path: images, seg_map_path: masks},", loading, more);
  }

  std::unique_ptr<Dataset> build(const std::string& yaml,
                                 const std::vector<std::string>& trained = {}) {
    return registry.build<Dataset>(InlineConfig(yaml).options, {registry, log, trained});
  }

  Values labels(const std::string& more = "", const std::string& loading = "",
                const std::string& type = "BaseSegDataset") {
    const at::Tensor mask =
        build(settings(more, loading, type))->load(0, RandomKey()).fields.at(kMask);
    return {mask.data_ptr<std::uint8_t>(), mask.data_ptr<std::uint8_t>() + mask.numel()};
  }

  // The paths of the dataset's images, relative to their folder.
  std::vector<std::string> names(const std::string& more) {
    const auto dataset = build(settings(more));
    std::vector<std::string> found;
    for (std::int64_t i = 0; i < dataset->size(); ++i) {
      dataset->load(i, RandomKey());
      found.push_back(fs::path(dataset->name(i)).lexically_relative(scratch / "images"));
    }
    return found;
  }

  // The refusal of the masks, or nothing.
  std::string verdict(const std::string& yaml, const LabelRules& rules, bool is_training = true) {
    const auto dataset = build(yaml);
    try {
      check_masks(*dataset, rules, {"data", is_training, true, 2, log});
    } catch (const InputError& error) {
      return error.what();
    }
    return {};
  }

  std::string verdict(std::int64_t class_count, const std::string& more = "",
                      const std::string& loading = "") {
    return verdict(settings(more, loading), {class_count, kVoid});
  }

  std::string logged() const { return contents_of(scratch / "log"); }

  Registry registry;
  Scratch scratch;
  Log log;
};

TEST(MaskFiles, GiveTheStoredValuesAtEveryDepthAndSize) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 200; ++trial) {
    PngKind kind{.depth = 1 << random.below(5), .interlaced = random.chance(0.5)};
    if (kind.depth < 16 && random.chance(0.5)) kind.palette.resize(3U << kind.depth);
    for (int& level : kind.palette) level = static_cast<int>(random.below(256));
    const Size size{1 + random.below(12), 1 + random.below(12)};
    Values values(size.height * size.width);
    for (int& value : values) value = static_cast<int>(random.below(1 << kind.depth));

    const std::string file = png_of_values(values, static_cast<int>(size.width), kind);
    const StoredMask mask = decode_mask(file);
    ASSERT_EQ(mask.size, size);
    ASSERT_EQ(Values(mask.values.begin(), mask.values.end()), values) << "trial " << trial;
    EXPECT_THROW(decode_mask(file.substr(0, random.below(std::ssize(file) - 24))), InputError);
  }
}

TEST_F(Masks, OfOtherFormatsAreNotScaled) {
  if (!has_opencv()) GTEST_SKIP() << "this build has no OpenCV";
  using namespace std::string_literals;
  add_file("a", "P5 3 1 65535\n\0\0\0\x02\x01\x2c"s, 3);
  EXPECT_THAT(labels("label_map: {300: 1}"), ElementsAre(0, 2, 1));
}

TEST_F(Masks, OfSixteenBitsAreNeverCut) {
  add("a", {0, 1, 256}, {.depth = 16});
  EXPECT_THAT(refusal([&] { labels(); }), mentions("a.png: ", "holds 0, 1, 256", "label_map"));
  EXPECT_THAT(labels("label_map: {256: 2}"), ElementsAre(0, 1, 2));
}

TEST_F(Masks, InRgbCollapseOrGoThroughThePalette) {
  const std::string palette = "metainfo: {palette: [[128, 128, 128], [0, 0, 0], [128, 0, 64]]}";
  add("a", {0, 0, 0, 2, 2, 2, 1, 1, 1}, {.rgb = true});
  EXPECT_THAT(labels(), ElementsAre(0, 2, 1));
  EXPECT_THAT(labels(palette), ElementsAre(0, 2, 1));
  add("a", {0, 0, 0, 128, 128, 128}, {.rgb = true});
  EXPECT_THAT(labels(palette), ElementsAre(1, 0));

  add("a", {128, 0, 64, 0, 0, 0, 224, 224, 192}, {.rgb = true});
  EXPECT_THAT(refusal([&] { labels(palette); }),
              mentions("a.png: ", "of no class: #e0e0c0\n", "`label_map: {'#e0e0c0': 255}`"));
  EXPECT_THAT(labels(palette + ", label_map: {'#e0e0c0': 255}"), ElementsAre(2, 1, 255));

  add("a", {128, 0, 0, 0, 64, 128, 224, 224, 192}, {.rgb = true});
  scratch.write("list", "a");
  EXPECT_THAT(labels("ann_file: list", "", "PascalVOCDataset"), ElementsAre(1, 20, 255));
}

TEST_F(Masks, InJpegNeedAThreshold) {
  add_file("a", encode_jpeg(at::tensor({0, 255}, at::kByte).view({1, 2, 1})), 2);
  EXPECT_THAT(
      refusal([&] { labels(); }),
      mentions("a.png: the mask is a JPEG", "`binarize: 128` to LoadAnnotations (test.yaml:3)"));
  EXPECT_THAT(labels("", "binarize: 128"), ElementsAre(0, 1));
  add("b", {0, 1});
  EXPECT_THAT(verdict(2), mentions("a.png: the mask is a JPEG"));
}

TEST_F(Masks, AreBinarizedByHowBrightTheyLook) {
  add("a", {0, 127, 128, 255});
  EXPECT_THAT(labels("", "binarize: 128"), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(labels("ignore_index: 128", "binarize: 1"), ElementsAre(0, 1, 255, 1));
  add("a", {0, 1}, {.depth = 1});
  EXPECT_THAT(labels("", "binarize: 128"), ElementsAre(0, 1));
  add("a", {0, 1}, {.depth = 1, .palette = {255, 255, 255, 0, 0, 0}});
  EXPECT_THAT(labels("", "binarize: 128"), ElementsAre(1, 0));
  add("a", {0, 0, 0, 255, 0, 0}, {.rgb = true});
  EXPECT_THAT(labels("", "binarize: 128"), ElementsAre(0, 1));
  add("a", {0, 1, 30000, 40000}, {.depth = 16});
  EXPECT_THAT(labels("", "binarize: 128"), ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(labels("", "binarize: 1"), ElementsAre(0, 1, 1, 1));
}

TEST_F(Masks, AreReducedMappedAndIgnored) {
  add("a", {0, 1, 2, 3, 255});
  EXPECT_THAT(labels("reduce_zero_label: true"), ElementsAre(255, 0, 1, 2, 255));
  EXPECT_THAT(labels("ignore_index: 2"), ElementsAre(0, 1, 255, 3, 255));
  EXPECT_THAT(labels("label_map: {1: 2, 2: 1, 255: 0}"), ElementsAre(0, 2, 1, 3, 0));
  EXPECT_THAT(labels("metainfo: {classes: [sky, wall]}", "", "ADE20KDataset"),
              ElementsAre(255, 1, 255, 0, 255));

  EXPECT_THAT(refusal([&] { labels("", "reduce_zero_label: true"); }),
              mentions("reduce_zero_label is false", "(test.yaml:3) says true"));
  EXPECT_THAT(refusal([&] { labels("reduce_zero_label: true", "binarize: 9"); }),
              mentions("would ignore the background"));
  EXPECT_THAT(refusal([&] { labels("label_map: {red: 1}"); }),
              mentions("label_map.red is neither"));
}

TEST_F(Masks, MustHaveTheSizeOfTheirImage) {
  add_file("a", png_of_values({0, 1}, 2), 3);
  EXPECT_THAT(refusal([&] { labels(); }),
              mentions("masks/a.png: the mask is 2 x 1", "a.jpg is 3 x 1"));
  scratch.write("images/a.jpg", encode_jpeg(at::zeros({1, 2, 3}, at::kByte), 6));
  EXPECT_THAT(refusal([&] { labels(); }), mentions("is 1 x 2", "color_ignore_orientation"));
  EXPECT_THAT(verdict(2), mentions("is 1 x 2", "1 of the 1 masks cannot be used"));

  std::string as_stored = settings("");
  as_stored.insert(as_stored.find("LoadImageFromFile") + 17,
                   ", color_type: color_ignore_orientation");
  EXPECT_EQ(verdict(as_stored, {2, kVoid}), "");
  scratch.write("images/a.jpg", png_of_values({0, 0, 0}, 3));
  EXPECT_THAT(verdict(2), mentions("a.png: the mask is 2 x 1", "a.jpg is 3 x 1"));
  scratch.write("images/a.jpg", png_of_values({0, 0, 0}, 3).substr(0, 40));
  EXPECT_EQ(verdict(2), "") << "a damaged image is a bad sample";
}

TEST_F(Masks, AreFoundAtAnyDepthAndAmongTheImages) {
  for (const char* name : {"b", "city/a", "city-2/a", ".hidden"}) add(name, {0});
  scratch.write("images/C.JPG", png_of_values({0}, 1));
  scratch.write("masks/C.PNG", png_of_values({0}, 1));
  EXPECT_THAT(names(""), ElementsAre("C.JPG", "b.jpg", "city-2/a.jpg", "city/a.jpg"));
  EXPECT_THAT(names("indices: [1]"), ElementsAre("b.jpg"));

  for (const char* name : {"images/x.png", "images/x_mask.png"}) {
    scratch.write(name, png_of_values({0}, 1));
  }
  EXPECT_THAT(names("data_prefix: {img_path: images, seg_map_path: images}, img_suffix: .png, "
                    "seg_map_suffix: _mask.png"),
              ElementsAre("x.png"));
}

TEST_F(Masks, ThatAreNowhereNameTheOptionToChange) {
  add("a", {0});
  EXPECT_THAT(refusal([&] { names("img_suffix: .png"); }), mentions("Set img_suffix", "a.jpg"));
  EXPECT_THAT(refusal([&] { names("seg_map_suffix: _m.png"); }),
              mentions("masks/a_m.png", "seg_map_suffix", "such as", "masks/a.png"));
  EXPECT_THAT(refusal([&] { names("data_prefix: {img_path: imgs}"); }), mentions("not a folder"));
  EXPECT_THAT(refusal([&] { names("img_sufix: .png"); }), mentions("Did you mean 'img_suffix'"));
}

TEST_F(Masks, AreListedByNameOrInPairs) {
  for (const char* name : {"a", "b, c", "d/e"}) add(name, {0});
  for (const char* text : {"b, c\na\nd/e",
                           "\xef\xbb\xbf"
                           "b, c.jpg\r\n\r\n a \r\nd\\e\r\n",
                           "b, c.jpg b, c.png\na.jpg\ta.png\n\"d/e.jpg\",\"d/e.png\"",
                           "images/b, c.jpg;masks/b, c.png\n/images/a.jpg /masks/a.png\nd/e"}) {
    scratch.write("list", text);
    EXPECT_THAT(names("ann_file: list"), ElementsAre("b, c.jpg", "a.jpg", "d/e.jpg")) << text;
  }
  scratch.write("list", "a\n\nz.jpg z.png");
  EXPECT_THAT(refusal([&] { names("ann_file: list"); }), mentions("list:3: ", "images/z.jpg\n"));
  scratch.write("list", std::string(10'000, 'a'));
  EXPECT_THAT(refusal([&] { names("ann_file: list"); }), mentions("list:1: ", "limit"));
}

TEST_F(Masks, OfPublicDatasetsHaveTheirLayoutsAndClasses) {
  scratch.write("DUTS-TE/DUTS-TE-Image/a.jpg", png_of_values({0, 0, 0}, 3));
  scratch.write("DUTS-TE/DUTS-TE-Mask/a.png", png_of_values({3, 130, 255}, 3));
  EXPECT_THAT(labels("data_prefix: null, split: test", "", "DUTSDataset"), ElementsAre(0, 1, 1));

  add("a", {0, 7, 9, 33});
  scratch.write("masks/a_labelIds.png", contents_of(scratch / "masks/a.png"));
  EXPECT_THAT(labels("img_suffix: .jpg, seg_map_suffix: _labelIds.png", "", "CityscapesDataset"),
              ElementsAre(255, 0, 255, 18));
  EXPECT_EQ(build(settings("", "", "ADE20KDataset"))->classes().count, 150);
  EXPECT_THAT(refusal([&] { labels("metainfo: {classes: [skye]}", "", "ADE20KDataset"); }),
              mentions("'skye'", "Did you mean 'sky'", "BaseSegDataset"));
}

TEST_F(Masks, ForValidationFollowTheTrainingClasses) {
  add("a", {0});
  EXPECT_EQ(build(settings("metainfo: {classes: 5}"))->classes().count, 5);
  EXPECT_THAT(build(settings(""), {"x", "y"})->classes().names, ElementsAre("x", "y"));
  EXPECT_EQ(build(settings("", "", "ADE20KDataset"), {"sky", "wall"})->classes().count, 2);
  const auto reversed = build(settings("metainfo: {classes: [y, x]}"), {"x", "y"});
  EXPECT_THAT(reversed->classes().names, ElementsAre("x", "y"));
  EXPECT_EQ(reversed->load(0, RandomKey()).fields.at(kMask).item<int>(), 1);
  EXPECT_THAT(refusal([&] { build(settings("metainfo: {classes: [z, x]}"), {"x", "y"}); }),
              mentions("z, x", "x, y"));
}

TEST_F(Masks, ThatAreGeneratedMarkThePaintedShapes) {
  const auto dataset =
      build("{type: GeneratedRegions, size: 8, pipeline: [{type: mmseg.LoadAnnotations}]}");
  for (std::int64_t i = 0; i < dataset->size(); ++i) {
    const Sample sample = dataset->load(i, RandomKey());
    const at::Tensor& mask = sample.fields.at(kMask);
    const auto [level, channel] = sample.fields.at(kImage).max(2);
    const at::Tensor seen = at::where(level > 160, 3 - channel, 0);
    EXPECT_GT(((seen == mask) | (mask == kVoid)).to(at::kFloat).mean().item<double>(), 0.95);
  }
}

TEST_F(Masks, OfBlackAndWhiteAreRefusedUnlessWhiteIsSaidToBeIgnored) {
  add("a", {0, 0});
  add("b", {0, 255});
  EXPECT_THAT(verdict(2), mentions("b.png: ", "foreground would vanish", "values 0, 255",
                                   "Add `binarize: 128` to LoadAnnotations (test.yaml:3)"));
  EXPECT_THAT(verdict(settings(""), {2, kVoid}, false), mentions("would vanish"));
  EXPECT_EQ(verdict(2, "", "binarize: 128"), "");
  EXPECT_EQ(verdict(2, "label_map: {255: 1}"), "");
  EXPECT_EQ(verdict(settings("label_map: {255: 255}"), {2, kVoid}, false), "");
  EXPECT_THAT(verdict(2, "reduce_zero_label: true"), mentions("turn reduce_zero_label off"));
}

TEST_F(Masks, WithWhiteAreAcceptedOnlyIfOneHasItBesideTheForeground) {
  add("a", {0, 1});
  add("b", {0, 255});
  add("c", {1, 255});
  EXPECT_EQ(verdict(2), "");
  EXPECT_THAT(logged(), Not(mentions("binarize")));
  add("c", {0, 1});
  EXPECT_THAT(verdict(2), mentions("2 masks hold 1", "1 others hold 255", "`binarize: 1`"));
  EXPECT_EQ(verdict(2, "", "binarize: 1"), "");
  EXPECT_EQ(verdict(2, "label_map: {255: 255}"), "");
}

TEST_F(Masks, WithLabelsPastTheClassesAreRefusedWithAFixThatWorks) {
  add("a", {0, 0, 0});
  add("b", {0, 128, 255});
  EXPECT_THAT(verdict(2), mentions("b.png: label 128 is outside the 2 classes (0..1, ignore 255)",
                                   "values 0, 128, 255; 1 of the 2 masks", "Add `binarize: 128`"));
  EXPECT_EQ(verdict(2, "", "binarize: 128"), "");
  EXPECT_THAT(verdict(3),
              mentions("`label_map: {0: 0, 128: 1, 255: 2}` to the dataset (test.yaml:1)"));
  EXPECT_EQ(verdict(3, "label_map: {0: 0, 128: 1, 255: 2}"), "");

  add("b", {0, 5, 9, 20, 60, 90, 130, 200, 240});
  EXPECT_THAT(verdict(2), mentions("9 grey levels", "soft saliency map", "`binarize: 120`"));

  add("b", {1, 2, 3});
  EXPECT_THAT(verdict(3), mentions("label 3", "`reduce_zero_label: true`", "`ignore_index: 3`"));
  EXPECT_EQ(verdict(3, "reduce_zero_label: true"), "");
  EXPECT_EQ(verdict(3, "ignore_index: 3"), "");
  EXPECT_EQ(verdict(settings(""), {3, 3}), "");
  EXPECT_THAT(verdict(2), mentions("num_classes to 4"));
}

TEST_F(Masks, WithNothingToLearnAreRefused) {
  add("a", {255, 255});
  EXPECT_THAT(verdict(2), mentions("every pixel of every mask is ignored"));
  add("a", {0, 1});
  EXPECT_THAT(verdict(2, "", "binarize: 128"), mentions("of class 0 or ignored", "`binarize: 1`"));
  EXPECT_THAT(verdict(2, "reduce_zero_label: true"), mentions("`reduce_zero_label: false`"));
  EXPECT_EQ(verdict(4, "metainfo: {classes: [a, b, c, d]}"), "");
  EXPECT_THAT(logged(), mentions("no mask has 2 of the model's 4 classes: 2 (c), 3 (d)"));
}

TEST_F(Masks, ThatCannotBeReadStopEvaluationOnly) {
  for (const char* name : {"a", "b"}) add(name, {0, 1});
  fs::remove(scratch / "masks/b.png");
  EXPECT_EQ(verdict(2), "");
  EXPECT_THAT(logged(), mentions("1 of its 2 masks cannot be read", "masks/b.png", "budget"));
  EXPECT_THAT(verdict(settings(""), {2, kVoid}, false), mentions("masks/b.png"));
}

TEST_F(Masks, UnderWrappersAreJudgedByTheirOwnDataset) {
  add("a", {0, 255});
  const std::string both = fmt::format(
      "{{type: ConcatDataset, datasets: [{},\n {{type: RepeatDataset, times: 3, "
      "dataset: {}}}]}}",
      settings("", "binarize: 128"), settings(""));
  EXPECT_THAT(verdict(both, {2, kVoid}), mentions("would vanish", "LoadAnnotations (test.yaml:6)"));
  EXPECT_THAT(logged(), mentions("checking 2 masks"));
  EXPECT_EQ(build(both)->count_values(3).back().meaning, "ignored");
  EXPECT_THAT(
      refusal([&] {
        build("{type: ClassBalancedDataset, oversample_thr: 0.1, dataset: " + settings("") + "}");
      }),
      mentions("cannot be balanced"));
}

TEST_F(Masks, ThatAreSoftHaveAShortHistogram) {
  Values levels(256);
  std::iota(levels.begin(), levels.end(), 0);
  add("a", levels);
  const auto dataset = build(settings("metainfo: {classes: [far, near]}", "binarize: 128"));
  const Survey survey = survey_dataset(*dataset, 1, log);
  const std::string table = fmt::format("{}", fmt::join(tabulate(survey, {}, 20), "\n"));
  EXPECT_THAT(table, testing::ContainsRegex("\n0 +0 far +1 +1 +0.39%\n1..127 +0 far +127 .*\n"
                                            "128..254 +1 near +127 .*\n255 +1 near +1 +1 "));
}

TEST_F(Masks, AreCheckedAgainAfterThePipeline) {
  add("a", {0, 1, 7, 255});
  const auto dataset = build(settings(""));
  const Sample sample = dataset->load(0, RandomKey());
  check_mask(sample, {8, -100});
  check_mask(sample, {2, 7});
  EXPECT_THAT(refusal([&] { check_mask(sample, {7, 263}); }),
              mentions("a.png: label 7 is outside"));
}

}  // namespace
}  // namespace keel::segmentation
