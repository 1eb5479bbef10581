#include <set>

#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "tests/models/detection/annotation_files.h"
#include "tests/models/encode.h"

namespace keel::detection {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kLoad = "pipeline: [{type: LoadImageFromFile}, {type: LoadAnnotations}]";

class DetectionData : public AnnotationFiles {
 protected:
  DetectionData() {
    const std::string image = encode_png(at::zeros({100, 200, 3}, at::kByte));
    for (const char* name : {"1.png", "2.png", "JPEGImages/a.jpg", "JPEGImages/b.png"}) {
      scratch.write(name, image);
    }
    scratch.write("list.txt", "a\n");
  }

  std::unique_ptr<Dataset> voc(const std::string& objects, const std::string& settings = "") {
    scratch.write("Annotations/a.xml",
                  "<annotation><size><width>200</width><height>100</height></size>\n" + objects +
                      "</annotation>");
    return dataset("type: VOCDataset, ann_file: list.txt, " + settings);
  }

  static std::string xml(const char* name, const std::vector<double>& box, const char* more = "") {
    return fmt::format(
        "<object><name>{}</name>{}<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax>"
        "<ymax>{}</ymax></bndbox></object>\n",
        name, more, box[0], box[1], box[2], box[3]);
  }

  static std::vector<double> loaded(const Dataset& data, const char* field,
                                    std::int64_t index = 0) {
    const at::Tensor values = data.load(index, RandomKey()).fields.at(field).to(at::kDouble);
    return {values.data_ptr<double>(), values.data_ptr<double>() + values.numel()};
  }

  static std::vector<std::string> kinds(const Dataset& data) {
    std::vector<std::string> all;
    for (const DataProblem& problem : data.problems()) all.push_back(problem.kind);
    return all;
  }

  const std::string two_pets =
      pets({object(1, 3, {10, 20, 30, 40}), object(1, 7, {1.5, 2, 3, 4}, {{"iscrowd", 1}})})
          .dump(1);
};

TEST_F(DetectionData, CocoBoxesBecomeFields) {
  const auto data = coco(two_pets, kLoad);
  EXPECT_THAT(data->classes().names, ElementsAre("cat", "dog"));
  EXPECT_THAT(loaded(*data, kBoxes), ElementsAre(10, 20, 40, 60, 1.5, 2, 4.5, 6));
  EXPECT_THAT(loaded(*data, kLabels), ElementsAre(1, 0));
  EXPECT_THAT(loaded(*data, kIgnored), ElementsAre(0, 1));
  EXPECT_THAT(data->load(1, RandomKey()).fields.at(kBoxes).sizes(), ElementsAre(0, 4));
  EXPECT_THAT(kinds(*data), IsEmpty());
}

TEST_F(DetectionData, AnnotationsMayBeLoadedAfterTheResize) {
  const auto data = coco(two_pets,
                         "pipeline: [{type: LoadImageFromFile}, {type: Resize, scale: [100, 25]}, "
                         "{type: LoadAnnotations}]");
  EXPECT_THAT(loaded(*data, kBoxes), ElementsAre(5, 5, 20, 15, 0.75, 0.5, 2.25, 1.5));
}

TEST_F(DetectionData, FlawedBoxesAreDroppedOrClippedAndReported) {
  std::string text =
      pets({object(1, 7, {5, 5, 0, 9}), object(1, 7, {50, 50, -9, 9}), object(1, 7, {5, 5, 0.5, 9}),
            object(1, 7, {200, 5, 9, 9}), object(1, 7, {-10, 90, 30, 30}),
            object(1, 7, {777, 1, 1, 1}), object(9, 7, {1, 1, 5, 5}), object(1, 4, {1, 1, 5, 5}),
            object(1, 7, {}), object(1, 7, {1, 1, 5, 5}, {{"ignore", true}}),
            object(1, 7, {1, 1, 5, 5})})
          .dump();
  text.replace(text.find("777.0"), 5, "NaN");
  const auto data = coco(text, kLoad);
  EXPECT_THAT(loaded(*data, kBoxes), ElementsAre(0, 90, 20, 100, 1, 1, 6, 6));
  EXPECT_THAT(
      kinds(*data),
      ElementsAre("box of zero size, dropped", "reversed box, dropped",
                  "box thinner than a pixel, dropped", "box outside the image, dropped",
                  "box partly outside the image, clipped", "box that is not finite, dropped",
                  mentions("image_id"), mentions("category_id"), mentions("without a box")));
  EXPECT_THAT(data->problems()[1].file, mentions("1.png"));
  EXPECT_THAT(data->problems()[1].detail, mentions("annotations[1]", "(41, 59)"));
}

TEST_F(DetectionData, WhateverTheBoxesThoseLoadedLieInTheImage) {
  Random random{RandomKey(1)};
  Json boxes = Json::array();
  const auto draw = [&] { return static_cast<double>(random.below(700) - 200) / 2; };
  for (int i = 0; i < 2000; ++i) boxes.push_back(object(1, 7, {draw(), draw(), draw(), draw()}));
  // A file whose boxes are mostly flawed is refused.
  for (int i = 0; i < 2000; ++i) boxes.push_back(object(1, 7, {1, 1, 5, 5}));
  const auto data = coco(pets(boxes).dump(), kLoad);
  const std::vector<double> corners = loaded(*data, kBoxes);
  for (std::size_t i = 0; i < corners.size(); i += 4) {
    ASSERT_TRUE(0 <= corners[i] && corners[i] < corners[i + 2] && corners[i + 2] <= 200);
    ASSERT_TRUE(0 <= corners[i + 1] && corners[i + 1] < corners[i + 3] && corners[i + 3] <= 100);
  }
  const auto dropped = std::ranges::count_if(
      kinds(*data), [](const std::string& kind) { return kind.ends_with("dropped"); });
  EXPECT_GT(corners.size() / 4, 2100);
  EXPECT_EQ(std::ssize(corners) / 4 + dropped, 4000);
}

TEST_F(DetectionData, ClassesAreMatchedByName) {
  EXPECT_THAT(coco(two_pets, "", {"dog", "bird", "cat"})->categories(0), ElementsAre(0, 2));
  EXPECT_THAT(coco(two_pets, "metainfo: {classes: [dog]}")->categories(0), ElementsAre(0));
  EXPECT_THAT(logged(), mentions("classes cat are left out"));

  const std::string reversed = "metainfo: {classes: [dog, cat]}";
  EXPECT_THAT(coco(two_pets, reversed)->classes().names, ElementsAre("cat", "dog"));
  EXPECT_THAT(logged(), mentions("in this file's order"));
  EXPECT_THAT(coco(two_pets, reversed + ", class_order: config")->categories(0), ElementsAre(0, 1));

  Json twice = Json::parse(two_pets);
  twice["categories"].insert(twice["categories"].begin(), Json{{"id", 0}, {"name", "dog"}});
  const auto merged = coco(twice.dump());
  EXPECT_THAT(merged->classes().names, ElementsAre("dog", "cat"));
  EXPECT_EQ(image_record(merged->record(0)).category_ids[0], Id(3));
}

TEST_F(DetectionData, ClassesThatDifferShowBothLists) {
  EXPECT_THAT(refusal([&] { coco(two_pets, "metainfo: {classes: [cat, Dog]}"); }),
              mentions("coco.json", "test.yaml:1): cat, Dog", "The data: cat, dog", "'dog'?"));
  EXPECT_THAT(refusal([&] { coco(two_pets, "", {"cat", "hound"}); }),
              mentions("The training set: cat, hound", "The data: cat, dog"));
  EXPECT_THAT(refusal([&] { coco(two_pets, "metainfo: {classes: [cat]}", {"cat", "dog"}); }),
              mentions("Here: cat", "Training: cat, dog"));
  EXPECT_THAT(refusal([&] { coco(two_pets)->check_labels(1); }),
              mentions("'dog'", "1.png", "num_classes to 2"));
}

TEST_F(DetectionData, FiltersApplyToTrainingAndNeverLeaveNothing) {
  const std::string filter = "filter_cfg: {filter_empty_gt: true, min_size: 100}";
  EXPECT_EQ(coco(two_pets, filter)->size(), 1);
  EXPECT_EQ(coco(two_pets, filter + ", test_mode: true")->size(), 2);
  EXPECT_THAT(coco(two_pets, "indices: -1")->name(0), mentions("2.png"));
  EXPECT_THAT(refusal([&] { coco(two_pets, "filter_cfg: {min_size: 101}"); }),
              mentions("has no samples", "2 that are too small"));
  EXPECT_THAT(
      refusal([&] { coco(pets(Json::array({object(1, 7, {0.1, 0.1, 0.5, 0.5})})).dump()); }),
      mentions("no boxes to learn from", "thinner than a pixel"));
  EXPECT_THAT(refusal([&] { coco(R"({"images": [], "categories": []})"); }),
              mentions("lists no images"));
}

TEST_F(DetectionData, CocoFilesAreReadAsToolsWriteThem) {
  const auto data = coco(
      "\xef\xbb\xbf\r\n"
      R"({"annotations": [{"bbox": ["1", 2e1, 3, 4.0], "category_id": 5.0,
    "segmentation": {"counts": [1, 2]}, "iscrowd": false, "area": null, "image_id": "caf\u00e9"}],
    "categories": [{"name": "a", "id": 5}], "images": [{"id": "café", "file_name": "1.png"}]})"
      "\r\n",
      kLoad);
  EXPECT_THAT(loaded(*data, kBoxes), ElementsAre(1, 20, 4, 24));
  EXPECT_EQ(image_record(data->record(0)).id, Id("café"));
  EXPECT_THAT(kinds(*data), ElementsAre(mentions("no size")));
}

TEST_F(DetectionData, BadCocoFilesAreRefusedWithThePlace) {
  const auto with = [&](const std::string& entries) {
    return refusal(
        [&] { coco("{\"categories\": [], \"images\": [{\"id\": 1},\n" + entries + "}"); });
  };
  EXPECT_THAT(with(R"({"id": 2, "width": "wide"}])"),
              mentions("coco.json:2: images[1].width must be a number, not \"wide\""));
  EXPECT_THAT(with(R"({"width": 3}])"), mentions("coco.json:2: images[1] has no \"id\""));
  EXPECT_THAT(with(R"({"id": 1}])"), mentions("images[1] has the id 1, and so has entry 0"));
  EXPECT_THAT(with(R"({"id": 2}], "annotations": [{"bbox": [1, 2, 3]}])"),
              mentions("annotations[0].bbox must have 4 numbers, not 3"));
  EXPECT_THAT(with(R"({"id": 2} {"id": 3}])"), mentions("coco.json:2: not valid JSON"));
  EXPECT_THAT(with("{\"id\": \"\xe9\"}]"), mentions("Save it as UTF-8"));
  EXPECT_THAT(refusal([&] { coco(two_pets.substr(0, 100)); }), mentions("not valid JSON"));
  EXPECT_THAT(refusal([&] { coco("[]"); }), mentions("not a COCO annotation file"));
  EXPECT_THAT(refusal([&] { coco("{}"); }), mentions("has no \"images\""));
}

TEST_F(DetectionData, DamagedFilesAreReadOrRefused) {
  voc(xml("cat", {2, 2, 9, 9}) + xml("dog", {3, 3, 8, 8}));
  const std::string sound_xml = contents_of(scratch / "Annotations/a.xml");
  Random random{RandomKey(2)};
  const auto damaged = [&](std::string text) {
    const std::string_view bytes = "{}[]\",:\\<>/-9e.n \n";
    for (auto edits = 1 + random.below(3); edits > 0; --edits) {
      text.replace(random.below(std::ssize(text)), random.below(4), random.below(2),
                   bytes[random.below(std::ssize(bytes))]);
    }
    return text;
  };
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    try {
      if (i % 4 == 0) {
        scratch.write("Annotations/a.xml", damaged(sound_xml));
        dataset("type: XMLDataset, ann_file: list.txt");
      } else {
        coco(damaged(two_pets));
      }
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), mentions(scratch.path().string()));
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
  EXPECT_LT(refused, 2000);
}

TEST_F(DetectionData, AnImageOfAnotherSizeIsABadSample) {
  scratch.write("1.png", encode_jpeg(at::zeros({100, 200, 3}, at::kByte), /*orientation=*/6));
  scratch.write("2.png", encode_png(at::zeros({50, 100, 3}, at::kByte)));
  const auto data =
      coco(two_pets, "pipeline: [{type: LoadImageFromFile}, {type: Resize, scale: 8}]");
  EXPECT_THAT(refusal([&] { data->load(0, RandomKey()); }),
              mentions("1.png: the image is 100 x 200", "EXIF", "color_ignore_orientation"));
  EXPECT_THAT(refusal([&] { data->load(1, RandomKey()); }),
              mentions("2.png: the image is 100 x 50", "says 200 x 100", "resized"));
  const auto as_stored =
      coco(two_pets, "pipeline: [{type: LoadImageFromFile, color_type: color_ignore_orientation}]");
  EXPECT_NO_THROW(as_stored->load(0, RandomKey()));
}

TEST_F(DetectionData, VocCountsFromOneAndNeedsNoDifficult) {
  const std::string objects = xml("dog", {11.7, 21, 61, 71.2}) +
                              xml(" cat ", {1, 1, 50, 50}, "<difficult>1</difficult>") +
                              xml("cat", {0, 5, 20, 90}, "<difficult/>");
  const auto data = voc(objects, fmt::format("filter_cfg: {{bbox_min_size: 32}}, {}", kLoad));
  EXPECT_EQ(data->classes().count, 20);
  EXPECT_THAT(loaded(*data, kBoxes), ElementsAre(10, 20, 60, 70, 0, 0, 49, 49, 0, 4, 19, 89));
  EXPECT_THAT(loaded(*data, kLabels), ElementsAre(11, 7, 7));
  EXPECT_THAT(loaded(*data, kIgnored), ElementsAre(0, 1, 1));
  EXPECT_THAT(voc(objects + xml("ant", {1, 1, 5, 5}))->classes().names,
              ElementsAre("ant", "cat", "dog"));
  EXPECT_THAT(voc(objects, "metainfo: {classes: [dog, cat]}")->categories(0), ElementsAre(0, 1, 1));
}

TEST_F(DetectionData, VocListsAndFlaws) {
  scratch.write("list.txt",
                "\xef\xbb\xbf"
                "a \r\n\r\nb\r\n");
  scratch.write("Annotations/b.xml", "<annotation>" + xml("cat", {1, 1, 9, 9}) + "</annotation>");
  const std::string point = xml("cat", {5, 5, 5, 5});
  const auto data = voc(point, kLoad);
  EXPECT_THAT(loaded(*data, kBoxes, 1), ElementsAre(0, 0, 8, 8));
  EXPECT_THAT(kinds(*data), ElementsAre("box of zero size, dropped", mentions("no size")));
  EXPECT_THAT(data->problems()[0].detail, mentions("a.xml:2"));

  const auto scored = voc(point, fmt::format("test_mode: true, {}", kLoad));
  EXPECT_THAT(scored->categories(0), ElementsAre(7));
  EXPECT_THAT(loaded(*scored, kBoxes), IsEmpty());

  EXPECT_THAT(refusal([&] { voc(point + "<object><name>cat</name></object>"); }),
              mentions("a.xml:3: <object> has no <bndbox>"));
  EXPECT_THAT(refusal([&] { voc("<object>"); }), mentions("a.xml:2: not valid XML"));
  scratch.write("list.txt", "a\n\nc\n");
  EXPECT_THAT(refusal([&] { voc(point); }), mentions("list.txt:3", "c.xml"));
}

TEST_F(DetectionData, WrappersNumberTheClassesOfAllPartsAlike) {
  Json other = Json::parse(two_pets);
  std::swap(other["categories"][0], other["categories"][1]);
  other["images"][0]["width"] = 60;
  const InlineConfig config(fmt::format(
      "{{type: RepeatDataset, times: 2, dataset: {{type: ConcatDataset, datasets: ["
      "{{type: CocoDataset, ann_file: {}}}, {{type: CocoDataset, ann_file: {}}}]}}}}",
      scratch.write("a.json", two_pets).string(), scratch.write("b.json", other.dump()).string()));
  const auto data = registry.build<Dataset>(config.options, {registry, log});
  ASSERT_EQ(data->size(), 8);
  EXPECT_EQ(data->categories(6), data->categories(0));
  EXPECT_EQ(image_record(data->record(6)).size.width, 60);
  EXPECT_EQ(data->aspect_group(4), 1);
  EXPECT_EQ(data->aspect_group(6), 0);
}

TEST_F(DetectionData, GeneratedObjectsAreWhereTheirBoxesSay) {
  const auto data = dataset("type: GeneratedObjects, size: 32");
  std::set<std::optional<int>> orientations;
  std::set<std::size_t> counts;
  for (std::int64_t i = 0; i < data->size(); ++i) {
    const at::Tensor pixels = data->load(i, RandomKey(1)).fields.at(kImage);
    ASSERT_TRUE(pixels.equal(data->load(i, RandomKey(2)).fields.at(kImage)));
    const ImageRecord& image = image_record(data->record(i));
    orientations.insert(data->aspect_group(i));
    counts.insert(image.instances.size());
    for (const auto& [box, label, ignored, mask] : image.instances) {
      EXPECT_GE(std::min(box.width(), box.height()), 12);
      EXPECT_LE(std::max(box.width(), box.height()), 48);
      const at::Tensor centre =
          pixels[std::lround(box.top + box.height() / 2)][std::lround(box.left + box.width() / 2)];
      EXPECT_EQ(centre.argmax().item<std::int64_t>(), 2 - label);
    }
  }
  EXPECT_EQ(orientations.size(), 2);
  EXPECT_THAT(counts, ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace keel::detection
