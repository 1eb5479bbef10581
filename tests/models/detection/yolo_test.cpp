#include "models/augment/instance_masks.h"
#include "models/tasks/detection/data/record.h"
#include "models/tasks/detection/fields.h"
#include "tests/models/detection/annotation_files.h"
#include "tests/models/encode.h"

namespace keel::detection {
namespace {

class YoloData : public AnnotationFiles {
 protected:
  YoloData() {
    for (const char* name : {"images/train/1.png", "images/train/b.png", "images/val/c.png"}) {
      scratch.write(name, encode_png(at::zeros({100, 200, 3}, at::kByte)));
    }
    scratch.write("labels/val/c.txt", "");
  }

  std::unique_ptr<Dataset> open(
      const std::string& labels,
      const std::string& description = "train: images/train\nnames: [cat, dog]",
      const std::string& settings = "", bool with_mask = false) {
    scratch.write("labels/train/1.txt", labels);
    scratch.write("data.yaml", description);
    return dataset(fmt::format(
        "type: YOLODataset, ann_file: data.yaml, pipeline: [{{type: LoadImageFromFile}}, "
        "{{type: LoadAnnotations, with_mask: {}}}], {}",
        with_mask, settings));
  }

  static void expect_the_dog(const Dataset& data) {
    const Sample sample = data.load(0, RandomKey());
    EXPECT_TRUE(
        sample.fields.at(kBoxes).equal(at::tensor({50.0F, 40.0F, 150.0F, 60.0F}).unsqueeze(0)));
    EXPECT_EQ(data.classes().names.at(sample.fields.at(kLabels).item<std::int64_t>()), "dog");
  }

  static constexpr const char* kDog = "1 0.5 0.5 0.5 0.2\n";
  static constexpr const char* kDogsOutline = "1 0.25 0.4 0.75 0.4 0.75 0.6 0.25 0.6\n";
};

TEST_F(YoloData, LinesAsPeopleSaveThemGiveTheSameBox) {
  for (const char* labels :
       {kDog, kDogsOutline, "\uFEFF1 0.5 0.5 0.5 0.2\r\n\r\n", "  1.0\t.5  5e-1 0.50 0.2 ",
        "1 0.5 0.5 0.5 0.2\n1 0.5 0.5 0.5 0.2\n"}) {
    SCOPED_TRACE(labels);
    expect_the_dog(*open(labels));
  }
  expect_the_dog(*open("1 0.5 0.5 0.5 0.2 0.4 0.4 2",
                       "train: images/train\nnames: [cat, dog]\nkpt_shape: [1, 3]"));
}

TEST_F(YoloData, PolygonsWithOneBoxAreTwoObjects) {
  const auto data = open("0 .1 .1 .9 .1 .9 .9\n0 .1 .1 .1 .9 .9 .9\n");
  EXPECT_EQ(data->load(0, RandomKey()).fields.at(kBoxes).size(0), 2);
}

TEST_F(YoloData, LabelsAreThoseOfTheUprightImage) {
  // The chunk says that the image is turned by a quarter. Its last four bytes are its CRC.
  using namespace std::string_literals;
  const std::string chunk =
      "\0\0\0\32eXIfMM\0\52\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0\0\0\0\0\326gKi"s;
  constexpr std::size_t kAfterHeader = 33;
  scratch.write("images/train/1.png",
                encode_png(at::zeros({200, 100, 3}, at::kByte)).insert(kAfterHeader, chunk));
  expect_the_dog(*open(kDog));
}

TEST_F(YoloData, ImagesWithOneNameHaveTwoIds) {
  const auto id_of_first = [&] {
    return std::any_cast<const ImageRecord*>(open(kDog)->record(0))->id;
  };
  EXPECT_EQ(id_of_first(), Id(1));
  scratch.write("images/train/more/1.png", encode_png(at::zeros({100, 200, 3}, at::kByte)));
  EXPECT_THAT(to_text(id_of_first()), mentions("images/train/1.png"));
}

TEST_F(YoloData, DotsLeadOutOfALinkedFolder) {
  scratch.write("labels/train/1.txt", kDog);
  scratch.write("settings/data.yaml", "train: ../images/train\nnames: [cat, dog]");
  fs::create_directory(scratch / "elsewhere");
  fs::create_directory_symlink(scratch / "settings", scratch / "elsewhere/link");
  expect_the_dog(
      *dataset("type: YOLODataset, ann_file: elsewhere/link/data.yaml, pipeline: [{type: "
               "LoadImageFromFile}, {type: LoadAnnotations}]"));
}

TEST_F(YoloData, DescriptionsAsToolsWriteThemGiveTheSameData) {
  scratch.write("train.txt", "./images/train/1.png\nimages\\train\\b.png\n");
  for (const char* description :
       {"path: .\ntrain: images/train\nnames: {0: cat, 1: dog}",
        "path: /home/author/pets\ntrain: images/train\nnames: {1: dog, 5: 7}",
        "train: ../images/train\nnc: 2\nnames: ['cat', 'dog']\nroboflow: {version: 1}",
        "path: images\ntrain: [train]\nnames: [cat, dog]\ndownload: |\n  import os",
        "train: train.txt\nnames: [cat, dog]"}) {
    SCOPED_TRACE(description);
    const auto data = open(kDog, description);
    EXPECT_EQ(data->size(), 2);
    expect_the_dog(*data);
  }
}

TEST_F(YoloData, ClassesKeepTheirNumbersAsIds) {
  const auto data = open("7 0.5 0.5 0.5 0.2", "train: images/train\nnames: {7: dog, 3: cat}");
  EXPECT_THAT(data->classes().names, testing::ElementsAre("cat", "dog"));
  EXPECT_THAT(image_record(data->record(0)).category_ids, testing::ElementsAre(Id(3), Id(7)));
  EXPECT_EQ(image_record(data->record(0)).id, Id(1));
  expect_the_dog(*data);
}

TEST_F(YoloData, AnImageWithoutLabelsIsBackgroundUnlessTheFileSaysToSkipIt) {
  EXPECT_THAT(open(kDog)->problems(),
              testing::ElementsAre(testing::Field(&DataProblem::file, mentions("b.png"))));
  EXPECT_EQ(open(kDog, "train: images/train\nnames: [cat, dog]\nskip_if_label_file_missing: true")
                ->size(),
            1);
  EXPECT_THAT(open(kDog, "val: images/val\nnames: [cat, dog]", "test_mode: true")->name(0),
              mentions("c.png"));
}

TEST_F(YoloData, PolygonsBecomeMasks) {
  const Sample sample =
      open(kDogsOutline, "train: images/train\nnames: [cat, dog]", "", true)->load(0, RandomKey());
  EXPECT_THAT(masks_of(sample), testing::ElementsAre(RunMask::of_box({40, 50, {20, 100}})));
  EXPECT_THAT(refusal([&] { open(kDog, "train: images/train\nnames: [cat, dog]", "", true); }),
              mentions("no usable mask", "1.txt:1"));
}

TEST_F(YoloData, WhatIsAmbiguousIsRefusedAtItsLine) {
  const auto refusal_of = [&](const char* line) {
    return refusal([&] { open(std::string(kDog) + line); });
  };
  EXPECT_THAT(refusal_of("2 0.5 0.5 0.1 0.1"),
              mentions("1.txt:2: class 2 is not among", "0 (cat), 1 (dog)"));
  EXPECT_THAT(refusal_of("dog 0.5 0.5 0.1 0.1"), mentions("1.txt:2: 'dog' is not a number"));
  EXPECT_THAT(refusal_of("1 0,5 0,5 0,1 0,1"), mentions("1.txt:2: '0,5' is not a number"));
  EXPECT_THAT(refusal_of("1 100 50 20 20"), mentions("1.txt:2", "in pixels"));
  EXPECT_THAT(refusal_of("1 0.5 0.5 0.1 0.1 0.93"), mentions("1.txt:2", "confidence"));
  EXPECT_THAT(refusal_of("1 0.1 0.1 0.2 0.1 0.2 0.2 0.1"), mentions("1.txt:2: has 7 numbers"));
  EXPECT_THAT(refusal([&] { open(kDog, "train: images/train\nnc: 3\nnames: [cat, dog]"); }),
              mentions("data.yaml:2", "2 names"));
  EXPECT_THAT(refusal([&] { open(kDog, "train: pictures\nnames: [cat, dog]"); }),
              mentions("data.yaml:1", "pictures does not exist"));
  EXPECT_THAT(refusal([&] { open(kDog, "train: images/train"); }), mentions("has no names"));
  fs::remove(scratch / "labels/val/c.txt");
  EXPECT_THAT(refusal([&] { open(kDog, "train: images/val\nnames: [cat, dog]"); }),
              mentions("none of the 1 images", "labels/val/c.txt"));
}

TEST_F(YoloData, PropertyAnyTextIsReadOrRefused) {
  Random random(RandomKey(5));
  const std::string alphabet = "01 .5 0.2 \n-e9,";
  int read = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string labels = std::string(kDog) + kDogsOutline;
    labels[random.below(std::ssize(labels))] = alphabet[random.below(std::ssize(alphabet))];
    try {
      const Sample sample = open(labels)->load(0, RandomKey());
      const at::Tensor& boxes = sample.fields.at(kBoxes);
      EXPECT_TRUE((boxes.ge(0) & boxes.le(200)).all().item<bool>()) << labels;
      ++read;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), mentions("1.txt:"));
    }
  }
  EXPECT_GT(read, 50);
}

}  // namespace
}  // namespace keel::detection
