// What the folder of checkpoints keeps and deletes.

#include "runtime/checkpoint/store.h"

#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

using testing::ElementsAre;

class CheckpointFolder : public testing::Test {
 protected:
  CheckpointFolder() { log.copy_to_file(scratch / "log"); }

  void save(std::int64_t step, const std::string& reason = "interval") const {
    write_checkpoint({step, 1, reason}, store.path_of(step));
  }

  Scratch scratch;
  Log log;
  fs::path folder = scratch / "checkpoints";
  CheckpointStore store{folder};
};

TEST_F(CheckpointFolder, ASaveAtAHaltPushesNoSoundOneOut) {
  save(1);
  save(2);
  save(3, Checkpoint::kSavedAtHalt);
  store.prune(1, {});
  EXPECT_THAT(store.steps(), ElementsAre(2, 3));
  save(4);
  store.prune(1, {});
  EXPECT_THAT(store.steps(), ElementsAre(4));
}

TEST_F(CheckpointFolder, WhatTheUserPutThereStays) {
  for (const int step : {1, 2, 3, 4}) save(step);
  scratch.write(store.path_of(1) / "exported.pth", "");
  fs::create_directory_symlink(store.path_of(2).filename(), folder / "for_the_paper");
  fs::create_directory_symlink("/an/unmounted/disk", folder / "best_of_last_year");
  scratch.write("checkpoints/notes.partial", "");
  scratch.write("checkpoints/best/notes.txt", "mine");
  scratch.write("checkpoints/step_00000005.partial/model.safetensors", "");

  store.rewind_to(4, {}, log);
  store.link({{"best", 4}}, log);
  store.prune(1, {});
  EXPECT_THAT(store.steps(), ElementsAre(1, 2, 4));
  EXPECT_TRUE(fs::is_symlink(folder / "best_of_last_year"));
  EXPECT_TRUE(fs::exists(folder / "notes.partial"));
  EXPECT_EQ(contents_of(folder / "set_aside/best/notes.txt"), "mine");
  EXPECT_FALSE(fs::exists(folder / "step_00000005.partial"));
}

TEST_F(CheckpointFolder, ADamagedOneDoesNotCountAsKept) {
  for (const int step : {1, 2, 3}) save(step);
  fs::remove(store.path_of(2) / "manifest.json");
  store.prune(2, {});
  EXPECT_THAT(store.steps(), ElementsAre(1, 2, 3));
}

TEST_F(CheckpointFolder, ACopyOfTheLinkIsTheRunsCheckpoint) {
  write_checkpoint({7, 1, "end"}, folder / "last");
  EXPECT_TRUE(store.holds_a_run());
  EXPECT_EQ(locate_checkpoint(scratch.path()), folder / "last");
  store.adopt_copy(log);
  EXPECT_EQ(store.newest_sound(log)->checkpoint.step, 7);
  EXPECT_EQ(fs::read_symlink(folder / "last"), "step_00000007");
}

TEST_F(CheckpointFolder, AWorkFolderSaysIfItHasABetterOneThanItsLast) {
  save(1);
  save(2);
  store.link({{"best", 1}}, log);
  choose_checkpoint(folder / "last", log);
  EXPECT_EQ(contents_of(scratch / "log"), "");
  EXPECT_EQ(choose_checkpoint(scratch.path(), log), store.path_of(2));
  EXPECT_THAT(contents_of(scratch / "log"), mentions("step 1 scored better", "checkpoints/best"));
}

}  // namespace
}  // namespace keel
