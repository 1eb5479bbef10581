// Files as people have them, which are read as they were meant or refused by name.

#include <ATen/ATen.h>

#include "models/clips/clip.h"
#include "models/image/blank.h"
#include "models/image/decode.h"
#include "models/tasks/detection3d/data/cloud_layout.h"
#include "models/text/icdar_lines.h"
#include "models/text/reading.h"
#include "models/text/word_list.h"
#include "runtime/data/fingerprint.h"
#include "runtime/data/spot_check.h"
#include "runtime/engine/metric.h"
#include "runtime/model/layer.h"
#include "tests/models/component_test.h"
#include "tests/support/mask_png.h"

namespace keel {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Conventions : public ComponentTest {
 protected:
  Conventions() : ComponentTest("") {}

  std::unique_ptr<Dataset> after(const std::vector<std::string>& trained,
                                 const std::string& options) {
    return build<Dataset>(fmt::format("{{data_root: '{}', {}}}", scratch.path().string(), options),
                          {registry, log, trained});
  }

  // Each box is an annotation of one image of 100 x 100, with the category that `ids` gives it.
  std::unique_ptr<Dataset> coco(const std::vector<std::vector<double>>& boxes,
                                const std::vector<int>& ids = {1}, int side = 100) {
    Json file{
        {"images", {{{"id", 1}, {"file_name", R"(day\a.png)"}, {"width", side}, {"height", side}}}},
        {"categories", {{{"id", 1}, {"name", "cat"}}, {{"id", 2}, {"name", "dog"}}}}};
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      file["annotations"].push_back(
          {{"image_id", 1}, {"category_id", ids[i % ids.size()]}, {"bbox", boxes[i]}});
    }
    scratch.write("day/a.png", encode_png(at::zeros({100, 100, 3}, at::kByte)));
    scratch.write("a.json", file.dump());
    return dataset(
        "type: mmdet.CocoDataset, ann_file: a.json, pipeline: [{type: LoadImageFromFile}]");
  }

  std::vector<std::string> labels(const std::string& text,
                                  const std::string& options = "separator: ','") {
    std::vector<std::string> all;
    for (const text::ListedWord& word :
         text::read_word_list(scratch.write("words.txt", text), scratch.path(),
                              InlineConfig("{" + options + "}").options)) {
      all.push_back(fmt::format("{}|{}", word.file, word.label));
    }
    return all;
  }
};

TEST_F(Conventions, AnImageCountsWhateverItsSuffixAndOtherFilesAreCounted) {
  for (const char* name : {"cat/a.jfif", "cat/b.jpg_large", "cat/c", "cat/c.bak", "stray.png"})
    scratch.write(name, blank_png());
  scratch.write("cat/notes.txt", "P1 was blurred");
  const auto data = dataset("type: mmpretrain.CustomDataset");
  EXPECT_EQ(data->size(), 3);
  EXPECT_THAT(summarize_problems(data->problems()),
              ElementsAre(mentions("2 x", "no image"), mentions("stray.png")));
}

TEST_F(Conventions, AnImageOfAnyFormatCountsIfItHasAMask) {
  for (const char* name :
       {"i/a.jpg", "i/b.jpeg", "i/c.png", "i/d.png", "m/a.png", "m/b.png", "m/c.png", "m/e.png"}) {
    scratch.write(name, blank_png());
  }
  const std::string options =
      "type: mmseg.BaseSegDataset, data_prefix: {img_path: i, seg_map_path: m}";
  const auto data = dataset(options);
  EXPECT_EQ(data->size(), 3);
  EXPECT_THAT(summarize_problems(data->problems()),
              UnorderedElementsAre(mentions("i/d.png"), mentions("m/e.png")));
  EXPECT_THAT(summarize_problems(dataset(options + ", img_suffix: .jpg")->problems()),
              testing::Contains(mentions("3 x", "img_suffix")));
}

TEST_F(Conventions, ADrawingOnATransparentBackgroundStaysVisible) {
  const auto levels = [](const std::vector<std::uint8_t>& grey_and_alpha) {
    const at::Tensor image =
        decode_image(encode_png(at::tensor(grey_and_alpha).view({1, -1, 2})), {.grey = true});
    return std::vector<int>(image.const_data_ptr<std::uint8_t>(),
                            image.const_data_ptr<std::uint8_t>() + image.numel());
  };
  EXPECT_THAT(levels({0, 0, 0, 255, 0, 128}), ElementsAre(255, 0, 127));
  EXPECT_THAT(levels({255, 0, 255, 255}), ElementsAre(0, 255));
  EXPECT_THAT(levels({0, 0, 90, 255, 70, 128}), ElementsAre(0, 90, 70));
}

TEST_F(Conventions, TwelveBitsInAFileOfSixteenAreBlank) {
  const fs::path deep = scratch.write("a.png", png_of_values({0, 4095}, 2, {.depth = 16}));
  const at::Tensor dark = decode_image(contents_of(deep));
  EXPECT_THAT(why_pixels_are_blank(dark, deep), mentions("16 bits"));
  EXPECT_THAT(why_pixels_are_blank(dark, scratch.write("b.png", blank_png())), IsEmpty());
}

TEST_F(Conventions, CocoFromWindowsOrWithoutSizesIsRead) {
  EXPECT_EQ(size_of(coco({{1, 1, 9, 9}}, {1}, -1)->load(0, RandomKey()).fields.at(kImage)),
            (Size{100, 100}));
}

TEST_F(Conventions, CocoInAnotherLayoutUnitOrNumberingIsRefused) {
  const auto refused = [&](const std::vector<double>& box, const std::vector<int>& ids = {1}) {
    return refusal([&] { coco(std::vector(4, box), ids); });
  };
  EXPECT_THAT(refused({40, 40, 70, 70}), mentions("a.json", "[left, top, right, bottom]"));
  EXPECT_THAT(refused({70, 70, 40, 40}), mentions("[centre x, centre y"));
  EXPECT_THAT(refused({0.1, 0.1, 0.5, 0.5}), mentions("thinner than a pixel"));
  EXPECT_THAT(refused({1, 1, 9, 9}, {0, 1, 1}), mentions("category_id", "one too low"));
  EXPECT_THAT(
      summarize_problems(coco(std::vector(4, std::vector{1., 1., 9., 9.}), {0, 1, 2})->problems()),
      ElementsAre(mentions("2 x", "category_id")));
}

TEST_F(Conventions, AMovedBoxChangesTheFingerprint) {
  const DataFingerprint before = DataFingerprint::of(*coco({{1, 1, 9, 9}}));
  EXPECT_THAT(DataFingerprint::of(*coco({{1, 1, 9, 9}})).change_since(before), IsEmpty());
  const DataFingerprint moved = DataFingerprint::of(*coco({{2, 1, 9, 9}}));
  EXPECT_EQ(moved.change_since(before), "their annotations have changed");
  EXPECT_THAT(moved.change_since({.samples = before.samples}), IsEmpty());
}

TEST_F(Conventions, VocIsReadInTheEncodingThatItStates) {
  const auto names = [&](const std::string& encoding) {
    scratch.write("list", "a");
    scratch.write(
        "Annotations/a.xml",
        fmt::format("<?xml version='1.0' "
                    "encoding='{}'?><annotation><size><width>9</width><height>9</height></size>"
                    "<object><name>{}</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</"
                    "xmax><ymax>5</ymax></bndbox></object></annotation>",
                    encoding, "\xc6\xfb\xb3\xb5"));
    return dataset("type: mmdet.XMLDataset, ann_file: list")->classes().names;
  };
  EXPECT_THAT(names("GB2312"), ElementsAre("汽车"));
  EXPECT_THAT(refusal([&] { names("UTF-8"); }), mentions("a.xml:1", "UTF-8"));
}

TEST_F(Conventions, VideosAndMasksFollowTheTrainingSetsOrder) {
  scratch.write("list", "a.mp4 0\n");
  EXPECT_THAT(after({"run", "sit"},
                    "type: mmaction.VideoDataset, ann_file: list, metainfo: {classes: [sit, run]}")
                  ->categories(0),
              ElementsAre(1));
  scratch.write("i/a.jpg", png_of_values({9}, 1));
  scratch.write("m/a.png", png_of_values({0}, 1));
  const auto masks = after(
      {"road", "sky"},
      "type: BaseSegDataset, _scope_: mmseg, data_prefix: {img_path: i, seg_map_path: m}, "
      "metainfo: "
      "{classes: [sky, road]}, pipeline: [{type: LoadImageFromFile}, {type: LoadAnnotations}]");
  EXPECT_EQ(masks->load(0, RandomKey()).fields.at("gt_seg_map").item<int>(), 1);
}

TEST_F(Conventions, FramesAreCheckedToTheirEnds) {
  for (int frame = 0; frame < 9; ++frame)
    scratch.write(fmt::format("a/{}.png", frame), blank_png());
  scratch.write("list", "a 9 0\n");
  const std::string options =
      "type: mmaction.RawframeDataset, ann_file: list, filename_tmpl: '{}.png'";
  EXPECT_THAT(refusal([&] { dataset(options); }), mentions("start_index", "Set it to 0"));
  fs::remove(scratch / "a/5.png");
  EXPECT_THAT(refusal([&] { dataset(options + ", start_index: 0")->verify(0); }),
              mentions("a/5.png"));
}

TEST_F(Conventions, AClipsJitterIsMmaction2s) {
  const auto jittered = [&](const std::string& change, const std::vector<std::uint8_t>& frames) {
    Sample sample{"clip", {{clips::kFrames, at::tensor(frames).view({-1, 1, 1, 3})}}};
    Random random{RandomKey()};
    build<Transform>("{type: mmaction.ColorJitter, brightness: 0, saturation: 0, " + change + "}",
                     {registry})
        ->apply(sample, random);
    const at::Tensor levels = sample.fields.at(clips::kFrames);
    return std::vector<int>(levels.const_data_ptr<std::uint8_t>(),
                            levels.const_data_ptr<std::uint8_t>() + levels.numel());
  };
  // Each frame fades to its own mean, and 60 of OpenCV's steps take red to green.
  EXPECT_THAT(jittered("hue: 0, contrast: [0, 0]", {100, 0, 0, 0, 200, 0}),
              ElementsAre(29, 29, 29, 117, 117, 117));
  EXPECT_THAT(jittered("hue: [0.236, 0.236], contrast: 0", {200, 0, 0}), ElementsAre(0, 200, 0));
}

TEST_F(Conventions, SaveBestAutoFindsTheMainScoreFirst) {
  const auto masks =
      build<Dataset>("{type: GeneratedRegions, size: 1, pipeline: [{type: mmseg.LoadAnnotations}]}",
                     {registry, log});
  EXPECT_EQ(
      build<Metric>("{type: IoUMetric}", {masks->classes(), log, masks.get()})->names().front(),
      "mIoU");
  EXPECT_EQ(build<Metric>("{type: HmeanIOUMetric}", {masks->classes(), log})->names().front(),
            "icdar/hmean");
}

TEST_F(Conventions, ALabelIsTheRestOfItsLine) {
  EXPECT_THAT(labels("a,Exit\nb,12,50\nc,\n,\n"), ElementsAre("a|Exit", "b|12,50", "c|"));
  EXPECT_THAT(labels("a, \"Exit\"\n\"b,1\",\"5\"\", \\\"x\\\"\"\n"),
              ElementsAre("a|Exit", "b,1|5\", \"x\""));
  EXPECT_THAT(labels("a\t\"Exit\"\nb\t\n", R"(separator: "\t")"), ElementsAre("a|\"Exit\"", "b|"));
  EXPECT_THAT(labels("a, \"Exit\"\nb, \"Way out\"\n", "separator: ' '"),
              ElementsAre("a,|Exit", "b,|Way out"));
  EXPECT_THAT(refusal([&] { labels("a,Exit,0.9\nb,Way,0.8\n"); }),
              mentions("words.txt:1", "keys_idx"));
  EXPECT_THAT(labels("a,Exit,0.9\nb,Way,0.8\n", "separator: ',', keys_idx: [0, 1, 2]"),
              ElementsAre("a|Exit", "b|Way"));
}

TEST_F(Conventions, AListOfWordsMayComeFromASpreadsheet) {
  const std::string rows = "a.png,Exit,\nb.png,\"12,50\",\n";
  EXPECT_THAT(labels("sep=,\nMy words,,\n,,\nImage,Text,\n" + rows),
              ElementsAre("a.png|Exit", "b.png|12,50"));
  scratch.write("bare", "");
  EXPECT_THAT(labels("bare,Way,\n" + rows), ElementsAre("bare|Way", "a.png|Exit", "b.png|12,50"));
}

TEST(VisibleLabel, IsTheSameHoweverItsAccentsAndSpacesAreStored) {
  EXPECT_EQ(text::visible_label("\u00a0cafe\u0301\u00a0noir "), "caf\u00e9 noir");
  EXPECT_EQ(text::visible_label(" 5 \u2126"), "5 \u2126");
}

TEST(IcdarLine, HasAllItsCornersAndAllItsText) {
  const auto read = [](const std::string& line,
                       text::CornerCount count = text::CornerCount::inferred) {
    const text::Region region = text::parse_icdar_line(line, count);
    return fmt::format("{} {}{}", region.polygon.size(), region.text,
                       region.ignored ? " ignored" : "");
  };
  const std::string quad = "10,10,90,10,90,30,10,30,";
  const std::string arch = "10,40,50,25,90,20,130,25,170,40,170,70,130,55,90,50,50,55,10,70";
  for (const char* text :
       {"12,50", "100,000", "1,234,567,890", "500,700,Main Street", "0,\"Exit\","}) {
    EXPECT_EQ(read(quad + text), fmt::format("4 {}", text));
  }
  EXPECT_EQ(read(quad + "Latin,###"), "4 ### ignored");
  EXPECT_EQ(read(quad + "1,\"###\""), "4 1,\"###\" ignored");
  EXPECT_EQ(read("10;10;90;10;90;30;10;30;12,50"), "4 12,50");
  EXPECT_EQ(read(R"("10","10","90","10","90","30","10","30","12,50")"), "4 12,50");
  EXPECT_EQ(read(arch), "10 ");
  for (const char* text : {"CAFE", "2019", "100,000"})
    EXPECT_EQ(read(arch + "," + text), fmt::format("10 {}", text));
  EXPECT_THAT(refusal([&] { read(quad + "5,20,Exit"); }), mentions("corners: four"));
  EXPECT_EQ(read(quad + "5,20,Exit", text::CornerCount::all), "5 Exit");
  EXPECT_EQ(read(quad + "5,20,Exit", text::CornerCount::four), "4 5,20,Exit");
}

TEST(CloudLayoutProperty, TheRightOnePassesAndOthersAreNamed) {
  const auto bytes_of = [](const at::Tensor& points) {
    const at::Tensor dense = points.contiguous();
    return std::string(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
  };
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const at::Tensor cloud = at::rand({1200, 6}, make_generator(RandomKey(seed)), at::kDouble) *
                                 at::tensor({80., 80., 3., 1., 0., 64.}) -
                             at::tensor({seed % 2 == 0 ? 0. : 40., 40., 2., 0., 0., 0.});
    for (const std::int64_t width : {3, 4, 5, 6}) {
      const std::string bytes = bytes_of(cloud.narrow(1, 0, width).to(at::kFloat));
      EXPECT_NO_THROW(detection3d::check_cloud_layout(bytes, width));
      if (width == 4) continue;
      EXPECT_THAT(refusal([&] { detection3d::check_cloud_layout(bytes, 4); }),
                  mentions(fmt::format("have {} values", width)));
    }
    EXPECT_THAT(
        refusal([&] { detection3d::check_cloud_layout(bytes_of(cloud.narrow(1, 0, 4)), 4); }),
        mentions("float64"));
  }
}

}  // namespace
}  // namespace keel
