#include "runtime/core/text.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;
using Training = TrainerTest;

TEST_F(Training, TheDemoLearnsAndItsCheckpointScoresTheSame) {
  const std::string demo = source_path("configs/classification/demo.yaml");
  ASSERT_THAT(trainer({"--config", demo, "--seed", "1", "--cfg-options", "runtime.threads=1"}),
              exits(0, "accuracy/top1"));
  const std::string run = "work_dirs/demo";
  const double score = series(run, "val", "accuracy/top1").back();
  EXPECT_GT(score, 70);  // Chance is 20.
  for (const char* name : {"config.yaml", "train.log", "checkpoints/best/manifest.json"}) {
    EXPECT_TRUE(fs::exists(scratch / run / name)) << name;
  }
  ASSERT_THAT(trainer({"test", "--config", demo, "--checkpoint", checkpoint(run), "--cfg-options",
                       "runtime.threads=1"}),
              exits(0));
  EXPECT_THAT(series(run, "test", "accuracy/top1"), ElementsAre(score));
}

TEST_F(Training, BindingOpenMpsThreadsCostsNoCores) {
  const auto threads_of = [&](const std::string& run) {
    const Outcome outcome = train(run, {"runtime.threads=null", "train_cfg.max_epochs=1"});
    const std::size_t start = outcome.output.find("processes x threads");
    return outcome.output.substr(start, outcome.output.find(';', start) - start);
  };
  environment = environment + Words{"OMP_NUM_THREADS=2", "MKL_DYNAMIC=false"};
  const std::string free = threads_of("free");
  environment.emplace_back("OMP_PROC_BIND=true");
  EXPECT_EQ(threads_of("bound"), free);
}

TEST_F(Training, LoaderThreadsDoNotChangeTheWeights) {
  ASSERT_THAT(train("one"), exits(0));
  for (const std::string threads : {"0", "2", "8"}) {
    ASSERT_THAT(train(threads, {"train_dataloader.num_workers=" + threads}), exits(0));
    expect_same_run("one", threads);
  }
}

TEST_F(Training, TheSeedDecidesTheRunAndTheSavedConfigRepeatsIt) {
  ASSERT_THAT(train("first", {"randomness.seed=null"}), exits(0));
  ASSERT_THAT(train("second", {"randomness.seed=null"}), exits(0));
  EXPECT_NE(metrics("first"), metrics("second"));
  ASSERT_THAT(
      Child({binary_path("test_trainer"), "--config", "first/config.yaml", "--work-dir", "again"},
            scratch.path())
          .wait(),
      exits(0));
  expect_same_run("first", "again");
}

TEST_F(Training, TheTunedPathFollowsThePlainOne) {
  const Words brief{"train_cfg.max_epochs=1"};
  ASSERT_THAT(train("fp64", brief + Words{"runtime.precision=fp64"}), exits(0, "fp64, plain"));
  ASSERT_THAT(train("fp32", brief), exits(0, "fp32, tuned"));
  ASSERT_THAT(train("bf16", brief + Words{"runtime.precision=bf16"}), exits(0, "bf16, tuned"));
  const auto exact = series("fp64", "train", "loss");
  EXPECT_THAT(series("fp32", "train", "loss"), Pointwise(DoubleNear(1e-4), exact));
  EXPECT_THAT(series("bf16", "train", "loss"), Pointwise(DoubleNear(0.02), exact));
}

TEST_F(Training, HooksRunAtTheirMountPointsInOrderOfPriority) {
  ASSERT_THAT(
      train("run", {"train_dataloader.dataset.size=8", "val_dataloader.dataset.size=4",
                    "train_cfg.max_epochs=1",
                    "custom_hooks=[{type: ListCalls, file: calls, tag: late_, priority: LOW},"
                    "{type: ListCalls, file: calls, priority: 5}]"}),
      exits(0));
  Words expected;
  for (const std::string point :
       {"before_run", "before_train", "before_train_epoch", "before_train_iter",
        "before_optimizer_step", "after_train_iter", "after_train_epoch", "before_val",
        "before_val_epoch", "before_val_iter", "after_val_epoch", "after_val", "after_train",
        "after_run"}) {
    expected.insert(expected.end(), {point, "late_" + point});
  }
  EXPECT_EQ(read_lines(scratch / "calls"), expected);
}

TEST_F(Training, KeepsTheNewestCheckpointsAndTheBest) {
  ASSERT_THAT(train("run", {"default_hooks.checkpoint.max_keep_ckpts=2"}), exits(0));
  const auto losses = series("run", "val", "loss");
  const std::int64_t best = 6 * (std::ranges::min_element(losses) - losses.begin() + 1);
  ASSERT_LT(best, 16);
  EXPECT_THAT(saved_steps("run"), ElementsAre(best, 16, 18));
  EXPECT_TRUE(fs::equivalent(scratch / "run/checkpoints/best", checkpoint("run", best)));
}

TEST_F(Training, SavesByEpochsOrMinutes) {
  ASSERT_THAT(train("epochs", {"default_hooks.checkpoint={_delete_: true, interval: 2}"}),
              exits(0));
  EXPECT_THAT(saved_steps("epochs"), ElementsAre(12, 18));
  ASSERT_THAT(train("minutes", {"default_hooks.checkpoint={_delete_: true, interval_minutes: 0.01}",
                                "fault={kind: sleep, steps: 1, seconds: 0.4}"}),
              exits(0));
  EXPECT_THAT(saved_steps("minutes"), testing::IsSupersetOf({1, 18}));
}

TEST_F(Training, ScalesTheRateToTheBatchOrWarns) {
  const Words base{"auto_scale_lr.base_batch_size=32"};
  EXPECT_THAT(train("warned", base), exits(0, "warning: the global batch is 8", "chosen for 32"));
  ASSERT_THAT(train("scaled", base, {"--auto-scale-lr"}), exits(0));
  EXPECT_NEAR(series("scaled", "train", "lr").back(), 0.05 * 4 / 32, 1e-12);
}

TEST_F(Training, ALastBatchOfOnePassesThroughBatchNorm) {
  EXPECT_THAT(train("run", {"train_dataloader.dataset.size=9", "net.backbone.type=ResNet",
                            "net.backbone.num_stages=4", "net.backbone.norm_cfg.type=SyncBN"}),
              exits(0));
}

TEST_F(Training, ATerminalGetsAProgressBarAndAPipeGetsLines) {
  Words words = command("run", {"fault={kind: sleep, steps: 2, seconds: 0.1}"});
  for (std::string& word : words) word = shell_quoted(word);
  const Outcome terminal = Child({"env", "TERM=xterm", "script", "-qec",
                                  fmt::to_string(fmt::join(words, " ")), "screen"},
                                 scratch.path())
                               .wait();
  if (terminal.status == 127) GTEST_SKIP() << "script(1) is not installed";
  EXPECT_THAT(terminal, exits(0, "░", "samples/s", " left"));
  EXPECT_THAT(terminal.output, Not(HasSubstr("(train)")));
  EXPECT_THAT(contents_of(scratch / "run/train.log"), HasSubstr("(train)"));
  EXPECT_THAT(train("piped").output, testing::AllOf(HasSubstr("(train)"), Not(HasSubstr("\x1b"))));
}

using Usage = TrainerTest;

TEST_F(Usage, HelpListsCommandsAndFlags) {
  EXPECT_THAT(trainer({"--help"}), exits(0, "--config", "--resume", "inspect", "Exit status"));
  EXPECT_THAT(trainer({}), exits(2, "--config is required"));
  EXPECT_THAT(trainer({"--confg", "a.yaml"}), exits(2, "--confg"));
}

TEST_F(Usage, ListsComponents) {
  EXPECT_THAT(trainer({"list"}), exits(0, "mmpretrain.ResNet", "EMAHook", "OneCycleLR"));
  EXPECT_THAT(trainer({"list", "hooks"}).output, Not(HasSubstr("ResNet")));
  EXPECT_THAT(trainer({"list", "hok"}), exits(2, "Did you mean 'hook'?"));
}

TEST_F(Usage, EveryShippedConfigResolves) {
  for (const auto& entry : fs::recursive_directory_iterator(source_path("configs"))) {
    if (!entry.is_regular_file() || entry.path().parent_path().filename() == "_base_") continue;
    EXPECT_THAT(trainer({"config", "--config", entry.path()}),
                exits(0, "model:", "precision: auto"));
  }
}

TEST_F(Usage, AMistakeNamesItsPlaceAndLeavesTheFolderFree) {
  scratch.write("run.yaml", fmt::format("_base_: {}\ntrain_cfg:\n  val_intervall: 2\n",
                                        source_path("configs/quickstart.yaml").string()));
  const Outcome outcome = trainer({"--config", "run.yaml", "--work-dir", "run"});
  EXPECT_THAT(outcome, exits(2, "error: run.yaml:3: ", "Did you mean 'val_interval'?"));
  EXPECT_THAT(outcome.output, Not(HasSubstr("frame #")));
  EXPECT_THAT(train("run"), exits(0));
}

TEST_F(Usage, UsersTextCannotDriveTheTerminal) {
  EXPECT_THAT(train("run", {"net.type=\x1b[2J]\a"}), exits(2, "\\x1b[2J]\\x07"));
}

}  // namespace
}  // namespace keel
