// What a command must not delete, overwrite, forget or write down.

#include "runtime/checkpoint/store.h"
#include "tests/support/mask_png.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::ElementsAre;
using testing::Not;

class Keeping : public TrainerTest {};

TEST_F(Keeping, ARunResumesFromACopyOfItsLastCheckpoint) {
  ASSERT_THAT(train("run", {"train_cfg.max_epochs=1"}), exits(0));
  fs::create_directories(scratch / "copy/checkpoints");
  fs::copy(checkpoint("run"), checkpoint("copy"), fs::copy_options::recursive);
  EXPECT_THAT(train("copy"), exits(2, "already holds a run"));
  ASSERT_THAT(resume("copy"), exits(0, "after step 6"));
  expect_same_state(checkpoint("run"), checkpoint("copy", 6));
}

TEST_F(Keeping, TheUsersFilesInAWorkFolderStay) {
  const std::string own = "# My notes.\n_base_: " + config.string();
  config = scratch.write("run/config.yaml", own);
  scratch.write("run/report.html", "<p>Mine");
  scratch.write("run/metrics.jsonl", "{\"trial\": 3}\n");
  ASSERT_THAT(train("run", {"train_cfg.max_epochs=1"}),
              exits(0, "config.keel.yaml", "report.keel.html"));
  ASSERT_THAT(resume("run", {"train_cfg.max_epochs=2"}), exits(0));
  EXPECT_EQ(contents_of(config), own);
  EXPECT_EQ(contents_of(scratch / "run/report.html"), "<p>Mine");
  EXPECT_EQ(read_lines(scratch / "run/metrics.jsonl").front(), R"({"trial": 3})");
  const std::string record = contents_of(scratch / "run/config.keel.yaml");
  EXPECT_THAT(record, mentions("max_epochs: 2"));
  EXPECT_THAT(record, Not(mentions("last_transform")));
}

TEST_F(Keeping, AResumeThatForgetsAnOverrideIsRefused) {
  const Words longer{"train_cfg.max_epochs=4"};
  const Words keeps_more{"default_hooks.checkpoint.max_keep_ckpts=9"};
  config = scratch.write(
      "a.yaml", fmt::format("_base_: {}\ndefault_hooks: {{checkpoint: {{max_keep_ckpts: 1}}}}",
                            config.string()));
  ASSERT_THAT(train("run", longer + keeps_more), exits(0));
  const std::vector<std::int64_t> saved = saved_steps("run");
  EXPECT_THAT(resume("run", keeps_more), exits(2, "--cfg-options train_cfg.max_epochs=4"));
  EXPECT_THAT(resume("run", longer), exits(2, "max_keep_ckpts: 9 -> 1"));
  EXPECT_THAT(resume("run", keeps_more + Words{"train_cfg.max_epochs=2"}),
              exits(2, "has taken 24 steps"));
  EXPECT_EQ(saved_steps("run"), saved);
  EXPECT_THAT(contents_of(scratch / "run/config.yaml"), mentions("max_epochs: 4"));
}

TEST_F(Keeping, ResumeWithLoadFromGoesOnFromThereAndThenFromItsOwn) {
  ASSERT_THAT(train("first"), exits(0));
  const Words from{"resume=true", "load_from=" + checkpoint("first", 8).string()};
  ASSERT_THAT(train("run", from), exits(0, "after step 8"));
  expect_same_state(checkpoint("first"), checkpoint("run"));
  EXPECT_THAT(train("run", from), exits(0, "after step 18"));
}

TEST_F(Keeping, ATestNeverWritesIntoAnotherRunsFolder) {
  config = scratch.write("a.yaml", "work_dir: one\n_base_: " + config.string());
  for (const char* run : {"one", "two"})
    ASSERT_THAT(train(run, {"train_cfg.max_epochs=1"}), exits(0));
  ASSERT_THAT(trainer({"export", "--checkpoint", "two", "--out", "two.pth"}), exits(0));
  const auto test = [&](const std::string& weights) {
    return Child({binary_path("test_trainer"), "test", "--config", config, "--checkpoint", weights},
                 scratch.path())
        .wait();
  };
  ASSERT_THAT(test("two"), exits(0));
  EXPECT_THAT(contents_of(scratch / "two/test_report.html"),
              mentions("two/checkpoints/step_00000006"));
  ASSERT_THAT(test("two.pth"), exits(0, "one_test"));
  EXPECT_THAT(contents_of(scratch / "one_test/test_report.html"), mentions("two.pth"));
  EXPECT_THAT(train("one", {}, {"test", "--checkpoint", "two"}), exits(2, "holds a run"));
  EXPECT_THAT(metrics("one", "test"), testing::IsEmpty());
  EXPECT_FALSE(fs::exists(scratch / "one/test.log"));
}

TEST_F(Keeping, ACommandThatFailsLeavesEarlierResults) {
  config = source_path("configs/quickstart.yaml");
  const Words small{"train_dataloader.dataset.size=8", "val_dataloader.dataset.size=8", "epochs=1"};
  ASSERT_THAT(train("run", small), exits(0));
  ASSERT_THAT(train("run", small, {"check"}), exits(0));
  const std::string report = contents_of(scratch / "run/check/report.txt");
  EXPECT_THAT(
      train("run", {"train_dataloader.dataset.sise=8", "val_dataloader.dataset.sise=8"}, {"check"}),
      exits(2));
  EXPECT_EQ(contents_of(scratch / "run/check/report.txt"), report);

  for (const char* name : {"a.png", "b.png"})
    scratch.write(name, png_of_values({9, 99, 199, 9}, 2));
  const Words predict{"predict", "--checkpoint", "run", "a.png", "b.png"};
  ASSERT_THAT(trainer(predict), exits(0));
  const Words lines = read_lines(scratch / "predictions/predictions.jsonl");
  scratch.write("a.png", "");
  EXPECT_THAT(trainer(predict), exits(2));
  EXPECT_THAT(read_lines(scratch / "predictions/predictions.jsonl"),
              ElementsAre(lines[1], lines[0]));
}

}  // namespace
}  // namespace keel
