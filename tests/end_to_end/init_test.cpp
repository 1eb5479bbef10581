// `trainer init`, on the layouts that annotation tools export.
#include "tests/support/labelled_folder.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

class Init : public TrainerTest {
 protected:
  Outcome init(const Words& flags = {}, const std::string& data = "data") const {
    return trainer(Words{"init", data, "--out", "run.yaml", "--force", "--device", "cpu"} + flags);
  }

  // The three commands, with a short run from scratch.
  void expect_a_checked_file(const Words& size = {"scale=[64,48]"}) const {
    ASSERT_THAT(trainer(Words{"--config", "run.yaml", "--seed", "0", "--cfg-options",
                              "weights=null", "epochs=1", "runtime.threads=1"} +
                        size),
                exits(0));
    EXPECT_THAT(trainer({"export", "--checkpoint", "work_dirs/run", "--out", "model.onnx"}),
                exits(0, "checked on images of", "ONNX Runtime gives Keel's results",
                      "[batch, height, width, 3]"));
  }

  void write_each(const fs::path& folder, const std::vector<Scene>& all, const std::string& ending,
                  const std::function<std::string(const Scene&)>& contents) const {
    for (const Scene& scene : all) scratch.write(folder / (scene.stem() + ending), contents(scene));
  }

  void start_over() const { fs::remove_all(scratch / "data"); }

  const std::vector<Scene> training = scenes(0, 10);
  const std::vector<Scene> validation = scenes(10, 14);
  static constexpr const char* kBothSplits = "10 images to train on, 4 to validate on.";
  static constexpr const char* kHeldOut = "8 images to train on, 2 to validate on.";
};

TEST_F(Init, ClassFolders) {
  for (const Scene& scene : training)
    write_images(scratch, fs::path("data/unpacked") / Scene::class_name(scene.label), {scene});
  ASSERT_THAT(init(), exits(0, "classification", kHeldOut, "2 classes: green, red"));
  expect_a_checked_file({"image_size=32"});

  fs::rename(scratch / "data/unpacked", scratch / "data/Training");
  for (const Scene& scene : validation)
    write_images(scratch, fs::path("data/valid") / Scene::class_name(scene.label), {scene});
  write_images(scratch, "data/test", validation);
  EXPECT_THAT(init(), exits(0, kBothSplits));
  EXPECT_THAT(contents_of(scratch / "run.yaml"), mentions("weights: hf://", "epochs: 40 "));
  EXPECT_THAT(init({"--from-scratch"}), exits(0));
  EXPECT_THAT(contents_of(scratch / "run.yaml"), mentions("weights: null", "epochs: 120 "));
  EXPECT_THAT(trainer({"init", "data", "--out", "run.yaml"}), exits(2, "the file exists"));
}

TEST_F(Init, CocoFromRoboflow) {
  for (const auto& [split, all] :
       {std::pair{"train", training}, {"valid", validation}, {"test", scenes(0, 3)}}) {
    Json file = coco_file(all);
    file["categories"].insert(file["categories"].begin(), Json{{"id", 0}, {"name", "my-project"}});
    write_images(scratch, fs::path("data") / split, all);
    scratch.write(fs::path("data") / split / "_annotations.coco.json", file.dump());
  }
  ASSERT_THAT(init(), exits(0, "A model for detection", "4 to validate on, 3 to test on",
                            "2 classes: red, green", "box width"));
  expect_a_checked_file();
  EXPECT_THAT(trainer({"test", "--checkpoint", "work_dirs/run"}), exits(0, "in 3 images"));
}

TEST_F(Init, CocoFromCvatWithMasks) {
  write_images(scratch, "data/images/default", training);
  scratch.write("data/annotations/instances_default.json",
                "\xEF\xBB\xBF" + coco_file(training, "", true).dump(1));
  EXPECT_THAT(init({"--boxes-only"}), exits(0, "A model for detection"));
  ASSERT_THAT(init(), exits(0, "instance segmentation", kHeldOut));
  expect_a_checked_file();
}

TEST_F(Init, CocoFromLabelStudio) {
  write_images(scratch, "data/images", training);
  for (const char* prefix :
       {"images/", "images\\", "/data/upload/3/", R"(..\..\label-studio\media\upload\4\)"}) {
    scratch.write("data/result.json", coco_file(training, prefix).dump());
    ASSERT_THAT(init({"--test-share", "0.2"}),
                exits(0, "6 images to train on, 2 to validate on, 2 to test on"))
        << prefix;
    EXPECT_THAT(trainer({"check", "--config", "run.yaml"}), exits(0, "box width in the input"))
        << prefix;
  }
}

TEST_F(Init, Yolo) {
  write_images(scratch, "data/images", training);
  write_each("data/labels", training, ".txt", &Scene::yolo_line);
  EXPECT_THAT(init(), exits(2, "no names for their classes"));
  scratch.write("data/classes.txt", "red\r\n\r\ngreen\r\n");
  EXPECT_THAT(init(), exits(2, "classes.txt:2: is empty"));
  scratch.write("data/classes.txt", "red\r\n${green}: #1\r\n");
  scratch.write("data/notes.json", R"({"categories": []})");
  ASSERT_THAT(init(), exits(0, "'yolo'", kHeldOut, "red, ${green}: #1"));
  expect_a_checked_file();

  scratch.write("data/data.yaml", "train: images\nval: images\ntest:\nnames: [red, green]");
  EXPECT_THAT(init(), exits(0, "it is the training set", kHeldOut));
  write_images(scratch, "data/valid/images", validation);
  write_each("data/valid/labels", validation, ".txt", &Scene::yolo_line);
  scratch.write("data/data.yaml",
                "train: images\nval: ../valid/images\ntest: ../test/images\nnames: [red, green]");
  EXPECT_THAT(init(), exits(0, kBothSplits));
}

TEST_F(Init, PascalVoc) {
  write_images(scratch, "data", training);
  write_each("data", training, ".xml", &Scene::voc_file);
  ASSERT_THAT(init(), exits(0, "'voc'", kHeldOut));
  expect_a_checked_file();

  start_over();
  write_images(scratch, "data/VOC/JPEGImages", scenes(0, 14));
  write_each("data/VOC/Annotations", scenes(0, 14), ".xml", &Scene::voc_file);
  for (const auto& [name, all] :
       {std::pair{"train", training}, {"val", validation}, {"trainval", scenes(0, 14)}}) {
    std::string list;
    for (const Scene& scene : all) list += scene.stem() + "\n";
    scratch.write(fmt::format("data/VOC/ImageSets/Main/{}.txt", name), list);
  }
  EXPECT_THAT(init(), exits(0, kBothSplits));
}

TEST_F(Init, MaskFolders) {
  const auto write_masks = [&](const fs::path& folder, const std::vector<int>& values,
                               const std::string& ending = ".png") {
    write_each(folder, training, ending, [&](const Scene& scene) { return scene.mask(values); });
  };
  const auto expect_sound = [&](const char* classes) {
    ASSERT_THAT(init(), exits(0, "segmentation", kHeldOut, classes));
    EXPECT_THAT(trainer({"check", "--config", "run.yaml"}), exits(0)) << classes;
  };
  write_images(scratch, "data/images", training);
  write_masks("data/masks", {0, 255, 255});
  expect_sound("2 classes: background, foreground");
  write_masks("data/masks", {0, 128, 255});
  expect_sound("value_0, value_128, value_255");
  write_masks("data/masks", {1, 2, 255});
  expect_sound("2 classes: value_1, value_2.");
  write_masks("data/masks", {0, 0, 0, 250, 50, 83, 0, 128, 0});
  expect_sound("value_0, colour_008000, colour_fa3253");
  scratch.write("data/labelmap.txt",
                "# label:color_rgb:parts:actions\nback:0,0,0::\nred:250,50,83::\n");
  EXPECT_THAT(init(), exits(2, "labelmap.txt", "#008000"));
  scratch.write("data/labelmap.txt", "back:0,0,0::\nred:250,50,83::\ngreen:0,128,0::\n");
  expect_sound("3 classes: back, red, green");

  start_over();
  write_images(scratch, "data/train", training);
  write_masks("data/train", {0, 1, 2}, "_mask.png");
  scratch.write("data/train/_classes.csv",
                "\"Class\";Pixel Value;\r\nback;0.0;\r\n\"red, \"\"dark\"\"\";1;\r\nvoid;2;\r\n");
  EXPECT_THAT(init(), exits(0, "2 classes: back, red, \"dark\".", "mask value"));
  scratch.write("data/train/_classes.csv", "0, back\nn/a, red\n");
  EXPECT_THAT(init(), exits(2, "the line 'n/a, red' is not a pixel value"));
  scratch.write("data/train/_classes.csv", "Pixel Value, Class\n0, back\n1, red\n2, void\n");
  expect_sound("2 classes: back, red");
  expect_a_checked_file({"scale=[64,48]", "crop=[48,48]"});
}

TEST_F(Init, SaysWhyALayoutIsAmbiguous) {
  EXPECT_THAT(init(), exits(2, "data: no such file"));
  write_images(scratch, "data/images", training);
  EXPECT_THAT(init(), exits(2, "no labels that Keel recognises"));
  scratch.write("data/a.json", coco_file(training).dump());
  write_each("data/xml", training, ".xml", &Scene::voc_file);
  EXPECT_THAT(init(), exits(2, "--layout coco, as in a.json", "--layout voc, as in xml/"));
  EXPECT_THAT(init({"--layout", "voc"}), exits(0));
  scratch.write("data/b.json", coco_file(training).dump().substr(0, 900));
  EXPECT_THAT(init({"--layout", "coco"}),
              exits(2, "both 'a.json' and 'b.json' may be the train set"));
  EXPECT_THAT(init({}, "data/b.json"), exits(2, "b.json: not valid JSON"));
  EXPECT_THAT(init({}, "data/a.json"), exits(0));
  write_images(scratch, "data/resized", training);
  EXPECT_THAT(init({}, "data/a.json"), exits(2, "'images' or those in 'resized'"));
}

TEST_F(Init, TheRecipesForAGpuBuildAndSeeNoHeldOutImage) {
  write_images(scratch, "data/images", training);
  scratch.write("data/all.json", coco_file(training, "", true).dump());
  ASSERT_THAT(init(), exits(0));
  std::string text = contents_of(scratch / "run.yaml");
  scratch.write("run.yaml", text.insert(text.find("instances.yaml") + 9, "_gpu"));
  ASSERT_THAT(trainer({"check", "--config", "run.yaml"}), exits(0));

  // If a mosaic drew its partners from all images, training would meet these.
  const std::string report = contents_of(scratch / "work_dirs/run/check/report.txt");
  const std::string held_out = report.substr(report.find("val_dataloader:"));
  int removed = 0;
  for (const Scene& scene : training) {
    if (held_out.find(scene.name()) != std::string::npos)
      removed += fs::remove(scratch / "data/images" / scene.name()) ? 1 : 0;
  }
  ASSERT_EQ(removed, 2);
  EXPECT_THAT(trainer({"check", "--config", "run.yaml", "--cfg-options", "val_dataloader=null",
                       "default_hooks.checkpoint.save_best=null"}),
              exits(0, "Problems: 0"));
}

}  // namespace
}  // namespace keel
