// `trainer check`, and the spot check that every run starts with.

#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Not;

// A grey PNG of 6 x 4 pixels.
std::string image() {
  constexpr auto kBytes = std::to_array<unsigned char>(
      {137, 80, 78,  71,  13,  10, 26,  10, 0, 0,  0,   13,  73,  72,  68, 82, 0,  0,  0,
       6,   0,  0,   0,   4,   8,  0,   0,  0, 0,  136, 111, 17,  159, 0,  0,  0,  17, 73,
       68,  65, 84,  120, 156, 99, 108, 96, 0, 1,  38,  48,  137, 70,  1,  0,  14, 12, 0,
       136, 18, 217, 80,  139, 0,  0,   0,  0, 73, 69,  78,  68,  174, 66, 96, 130});
  return {kBytes.begin(), kBytes.end()};
}

class Check : public TrainerTest {
 protected:
  Check() {
    for (const std::string split : {"train", "val"}) {
      for (int i = 0; i < 16; ++i) {
        scratch.write(fmt::format("{}/{}/{}.png", split, i < 10 ? "cat" : "dog", i), image());
      }
      folders_.push_back(fmt::format(
          "{0}_dataloader.dataset={{_delete_: true, type: CustomDataset, data_root: {0}, pipeline: "
          "[{{type: LoadImageFromFile}}, {{type: ListLoads, file: {0}.txt}}, "
          "{{type: Resize, scale: 12}}]}}",
          split));
    }
  }

  Words folders(const Words& more = {}) const { return folders_ + more; }
  Outcome check(const Words& options = {}) const {
    return train("run", folders(options), {"check"});
  }

  // Checks 16 images, of which the first has four boxes. The config has no model.
  Outcome check_boxes(const std::string& steps, int width = 6) const {
    Json coco{{"categories", {{{"id", 3}, {"name", "cell"}}}}};
    for (int i = 0; i < 16; ++i) {
      coco["images"].push_back({{"id", i},
                                {"file_name", fmt::format("{}/{}.png", i < 10 ? "cat" : "dog", i)},
                                {"width", i == 5 ? width : 6},
                                {"height", 4}});
    }
    for (const auto& box :
         {Json{1, 1, 3, 2}, Json{1, 1, 0, 2}, Json{2, 2, 0, 0}, Json{4, 1, 9, 2}}) {
      coco["annotations"].push_back({{"image_id", 0}, {"category_id", 3}, {"bbox", box}});
    }
    scratch.write("train/boxes.json", coco.dump());
    scratch.write("boxes.yaml",
                  "train_dataloader:\n  dataset: {type: CocoDataset, data_root: train, ann_file: "
                  "boxes.json, pipeline: [{type: LoadImageFromFile}, {type: LoadAnnotations}, " +
                      steps + "]}");
    return trainer({"check", "--config", "boxes.yaml", "--work-dir", "run"});
  }

  std::string report() const { return contents_of(scratch / "run/check/report.txt"); }

 private:
  Words folders_;
};

// Matches a line of a table.
auto has_row(const Words& cells) {
  return testing::ContainsRegex(fmt::format("\n +{}\n", fmt::join(cells, " +")));
}

TEST_F(Check, LoadsEverySampleAndCountsClassesAndSizes) {
  ASSERT_THAT(check(), exits(0, "train_dataloader: 16 samples, 2 classes", "Nothing was found"));
  EXPECT_THAT(report(), has_row({"0 cat", "10", "10"}));
  EXPECT_THAT(report(), has_row({"image width", "6", "6", "6", "6", "6"}));
  EXPECT_THAT(report(), has_row({"input width", "12", "12", "12", "12", "12"}));
  const Words loads = read_lines(scratch / "val.txt");
  EXPECT_EQ(std::set(loads.begin(), loads.end()).size(), 16);
  EXPECT_THAT(contents_of(scratch / "run/check/val_8.png"), testing::StartsWith("\x89PNG"));
}

TEST_F(Check, NamesEveryBadFileAndFailsWhereARunWould) {
  scratch.write("train/cat/3.png", image().substr(0, 45));
  EXPECT_THAT(check(), exits(0, "train/cat/3.png: the PNG is damaged"));
  for (int i = 0; i < 12; ++i) scratch.write(fmt::format("train/dog/x{:02}.png", i), "");
  scratch.write("val/dog/12.png", "<html>");
  EXPECT_THAT(check(),
              exits(2, "13 x sample that cannot be loaded", "and 3 more",
                    "budget allows 1 bad samples, and it has 13", "val/dog/12.png: it is not"));
  EXPECT_THAT(report(), mentions("train/dog/x11.png: the file is empty"));
  fs::remove(scratch / "val/dog/12.png");
  EXPECT_THAT(check({"guards.bad_samples.budget=13"}), exits(0));
}

TEST_F(Check, ReportsAMistakeInTheConfigAndGoesOnWithTheData) {
  EXPECT_THAT(check({"net.head.num_classes=1"}),
              exits(2, "num_classes is 1", "val_dataloader: 16 samples"));
  EXPECT_THAT(check({"optim_wrapper.optimizer.lrr=1"}), exits(2, "unknown key 'lrr'"));
  EXPECT_THAT(check({"train_dataloader.batch_sampler={type: AspectRatioBatchSampler}"}),
              exits(2, "the annotations give no size for train/cat/0.png"));
}

TEST_F(Check, LeavesTheWorkFolderToItsRun) {
  ASSERT_THAT(check({"runtime.device=cuda"}), exits(0));
  ASSERT_THAT(train("run", folders()), exits(0, "Starting a new run"));
  const auto files = [&] {
    std::map<fs::path, std::string> contents;
    for (const auto& entry : fs::recursive_directory_iterator(scratch / "run")) {
      if (entry.is_regular_file()) contents[entry] = contents_of(entry);
    }
    return contents;
  };
  const auto before = files();
  ASSERT_THAT(check({"train_cfg.max_epochs=9"}), exits(0));
  EXPECT_TRUE(files() == before);
}

TEST_F(Check, ListsFlawedBoxesAndSizes) {
  EXPECT_THAT(check_boxes("{type: Resize, scale: 60}", 7),
              exits(0, "2 x box of zero size, dropped", "1 x box partly outside",
                    "train/cat/5.png: the image is 6 x 4"));
  EXPECT_THAT(report(), has_row({"0 cell", "1", "2"}));
  EXPECT_THAT(report(), has_row({"box height", "2", "2", "2", "2", "2"}));
  EXPECT_THAT(report(), mentions("train_1.png shows train/cat/0.png"));
  EXPECT_THAT(check_boxes("{type: RandomCrop, crop_size: [6, 4]}"),
              exits(0, "15 x sample that the pipeline rejects"));
}

TEST_F(Check, ARunLooksAtItsFilesBeforeTheFirstStep) {
  const auto lose = [&](const std::string& file) { fs::create_symlink("nowhere", scratch / file); };
  lose("train/cat/lost.png");
  EXPECT_THAT(train("one", folders()), exits(0, "1 cannot be found: train/cat/lost.png"));
  lose("train/dog/lost.png");
  const Outcome two = train("two", folders());
  EXPECT_THAT(two, exits(2, "2 cannot be found", "guards.bad_samples.budget"));
  EXPECT_THAT(two.output, Not(mentions("Starting")));

  for (int i = 1; i < 16; ++i) {
    scratch.write(fmt::format("val/{}/{}.png", i < 10 ? "cat" : "dog", i), "");
  }
  const Outcome empty = train("val", folders({"guards.bad_samples.budget=2"}));
  EXPECT_THAT(empty, exits(2, "the file is empty"));
  EXPECT_THAT(empty.output, Not(mentions("Starting")));
}

TEST_F(Check, AResumedRunDecodesOnlyWhatItGoesOnWith) {
  ASSERT_THAT(train("run", folders({"train_cfg.max_epochs=1"})), exits(0));
  EXPECT_GT(read_lines(scratch / "train.txt").size(), 17);
  fs::remove(scratch / "train.txt");
  ASSERT_THAT(resume("run", folders({"train_cfg.max_epochs=2"})), exits(0));
  EXPECT_EQ(read_lines(scratch / "train.txt").size(), 16);
}

}  // namespace
}  // namespace keel
