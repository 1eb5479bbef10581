#include <csignal>
#include <thread>

#include "runtime/checkpoint/store.h"
#include "runtime/core/random.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Each;
using testing::HasSubstr;

Words iterations(std::int64_t count) {
  return {"train_cfg.max_epochs=null", fmt::format("train_cfg.max_iters={}", count),
          "train_cfg.val_interval=10", "train_dataloader.sampler.type=InfiniteSampler"};
}

class Kills : public TrainerTest, public testing::WithParamInterface<bool> {
 protected:
  bool is_saving() const {
    std::error_code gone;
    return std::ranges::any_of(
        fs::directory_iterator(scratch / "run/checkpoints", gone), [](const auto& entry) {
          return entry.path().extension() == ".partial" && entry.path().stem() != "last";
        });
  }
};

// KEEL_TEST_KILLS sets how many. Every third is aimed at a save, and every fifth at the start-up.
// Some wait for a save to end, so that the run gets on however slow the machine is.
TEST_P(Kills, ChangeNothing) {
  const char* setting = std::getenv("KEEL_TEST_KILLS");
  const int kills = setting ? std::stoi(setting) : 15;
  const Words options = Words{"default_hooks.checkpoint={interval: 6, max_keep_ckpts: 2}",
                              "log_processor.window_size=10"} +
                        (GetParam() ? Words{fmt::format("train_cfg.max_epochs={}", 10 * kills)}
                                    : iterations(120L * kills));
  ASSERT_THAT(train("unbroken", options), exits(0));

  Random random(RandomKey(12));
  const auto pause = [&](double most_ms) {
    std::this_thread::sleep_for(
        std::chrono::duration<double, std::milli>(random.uniform(0, most_ms)));
  };
  int torn_saves = 0;
  for (int i = 0; i < kills; ++i) {
    Child child = start("run", options, {"--resume"});
    const char* once_running = i % 3 == 1 ? "Saved" : "(train)";
    ASSERT_TRUE(child.prints(i % 5 == 4 ? "Compute:" : once_running)) << child.output();
    if (i % 3 == 0) {
      while (child.is_running() && !is_saving()) std::this_thread::yield();
    } else {
      pause(i % 5 == 4 ? 5 : 40);
    }
    child.send(SIGKILL);
    ASSERT_THAT(child.wait(), exits(128 + SIGKILL));
    torn_saves += is_saving();
  }
  EXPECT_GT(torn_saves, 0);
  ASSERT_THAT(resume("run", options), exits(0, "Resuming from"));
  expect_same_run("unbroken", "run");
  expect_same_state(scratch / "unbroken/checkpoints/best", scratch / "run/checkpoints/best");
}

INSTANTIATE_TEST_SUITE_P(Resume, Kills, testing::Bool(),
                         [](const auto& entry) { return entry.param ? "epochs" : "iterations"; });

class Resume : public TrainerTest {
 protected:
  /// Options under which a run gets `signal` in `step`, once, if it is armed.
  static Words stopping_at(int step, const std::string& signal = "TERM") {
    return {fmt::format("fault={{kind: signal, signal: {}, steps: {}, armed_by: armed}}", signal,
                        step)};
  }

  void expect_exact_after_stop(int step, const Words& extra) {
    const Words options = stopping_at(step) + extra;
    ASSERT_THAT(train("unbroken", options), exits(0));
    scratch.write("armed", "");
    ASSERT_THAT(train("run", options), exits(128 + SIGTERM));
    ASSERT_THAT(resume("run", options), exits(0, fmt::format("after step {}", step)));
    expect_same_run("unbroken", "run");
  }
};

TEST_F(Resume, SignalsFinishTheStepAndSave) {
  ASSERT_THAT(train("unbroken"), exits(0));
  for (const auto& [name, number] :
       Named<int>{{"TERM", SIGTERM}, {"INT", SIGINT}, {"USR1", SIGUSR1}}) {
    scratch.write("armed", "");
    ASSERT_THAT(train(name, stopping_at(6, name)), exits(128 + number, "saved after step 6"));
    ASSERT_THAT(resume(name, stopping_at(6, name)), exits(0));
    expect_same_run("unbroken", name);
  }
}

TEST_F(Resume, ASecondInterruptQuitsAtOnce) {
  Child child = start("run", {"fault={kind: sleep, steps: 3}"});
  ASSERT_TRUE(child.prints("asleep"));
  child.send(SIGINT);
  EXPECT_FALSE(eventually([&] { return !child.is_running(); }, 0.3));
  child.send(SIGINT);
  EXPECT_THAT(child.wait(), exits(128 + SIGINT));
}

TEST_F(Resume, KeepsTheLossScaleAndAdamsState) {
  expect_exact_after_stop(9, {"runtime.precision=fp16",
                              "optim_wrapper.loss_scale={init_scale: 1e6, growth_interval: 3}",
                              "optim_wrapper.optimizer={_delete_: true, type: AdamW, lr: 0.01}"});
}

TEST_F(Resume, KeepsThePlateauAndEarlyStopping) {
  expect_exact_after_stop(
      15, {"train_cfg.max_epochs=20",
           "param_scheduler=[{type: ReduceOnPlateauLR, patience: 1, threshold: 0.9}]",
           "custom_hooks=[{type: EarlyStoppingHook, monitor: loss, min_delta: 9, patience: 4}]"});
  EXPECT_EQ(saved_steps("run").back(), 30);
  EXPECT_NEAR(series("run", "train", "lr").back(), 0.005, 1e-12);
  EXPECT_THAT(resume("run", {}, {"--allow-changes"}), exits(0));
}

TEST_F(Resume, IsExactInBf16OnTwoThreads) {
  expect_exact_after_stop(7, {"runtime.precision=bf16", "runtime.threads=2"});
}

TEST_F(Resume, AtStep100000DecodesNoEarlierSample) {
  const Words options{"train_dataloader.dataset.size=1000000",
                      "train_dataloader.sampler.shuffle=false",
                      "last_transform={type: ListLoads, file: loads.txt}"};
  ASSERT_THAT(train("short", options + iterations(2)), exits(0));
  Checkpoint late = read_checkpoint(checkpoint("short"));
  late.step = 100'000;
  write_checkpoint(late, checkpoint("run", late.step));
  fs::remove(scratch / "loads.txt");

  ASSERT_THAT(resume("run", options + iterations(200'002)), exits(0, "after step 100000"));
  const Words loads = read_lines(scratch / "loads.txt");
  EXPECT_EQ(loads.size(), 8);
  EXPECT_THAT(loads, Each(HasSubstr("[80000")));
}

TEST_F(Resume, HarmlessChangesApplyAndOthersNeedAFlag) {
  ASSERT_THAT(train("run", {"train_cfg.max_epochs=2"}), exits(0));
  EXPECT_THAT(resume("run", {"optim_wrapper.optimizer.lr=0.5"}),
              exits(2, "optim_wrapper.optimizer.lr: 0.05 -> 0.5", "--allow-changes"));
  ASSERT_THAT(resume("run", {"train_dataloader.num_workers=0"}),
              exits(0, "train_cfg.max_epochs: 2 -> 3", "train_dataloader.num_workers: 1 -> 0"));
  ASSERT_THAT(train("unbroken"), exits(0));
  expect_same_run("unbroken", "run");

  ASSERT_THAT(resume("run", {"train_cfg.max_epochs=4", "optim_wrapper.optimizer.lr=0.01"},
                     {"--allow-changes"}),
              exits(0, "warning: these changes"));
  EXPECT_NEAR(series("run", "train", "lr").back(), 0.01, 1e-12);
}

TEST_F(Resume, SaysWhetherItResumesOrOnlyLoadsWeights) {
  ASSERT_THAT(resume("run"), exits(0, "no checkpoint to resume from"));
  EXPECT_THAT(train("run"), exits(2, "already holds a run", "--resume"));
  EXPECT_THAT(train("tuned", {"load_from=run/checkpoints/last"}),
              exits(0, "100.0% of the values", "resumes nothing"));
  EXPECT_EQ(series("tuned", "train", "step").front(), 1);

  ASSERT_THAT(train("fork", {}, {"--resume", checkpoint("run", 8)}), exits(0, "after step 8"));
  expect_same_state(checkpoint("run"), checkpoint("fork"));
}

TEST_F(Resume, GoingBackSetsLaterCheckpointsAside) {
  ASSERT_THAT(train("run"), exits(0));
  ASSERT_THAT(train("run", {}, {"--resume", checkpoint("run", 8)}), exits(0, "set_aside"));
  expect_same_state(checkpoint("run"), scratch / "run/checkpoints/set_aside/step_00000018");
  EXPECT_EQ(metrics("run", "train").size(), 18);
}

TEST_F(Resume, OneRunAtATimeUsesAWorkFolder) {
  Child first = start("run", {"fault={kind: sleep, steps: 1}"});
  ASSERT_TRUE(first.prints("asleep"));
  EXPECT_THAT(resume("run"), exits(2, "another run is using this work folder"));
}

// The fixture is never regenerated. Its metrics are those of the unbroken run that saved it. That
// run gave the short micro-batch of step 12 the weight of a full one, so they are compared up to
// there.
TEST_F(Resume, ACheckpointOfFormatVersion1GoesOnAsItWould) {
  const fs::path fixture = source_path("tests/fixtures/format_version_1");
  const fs::path saved = fixture / "step_00000008";
  ASSERT_THAT(trainer({"inspect", saved}), exits(0, "sound", "version 1"));
  ASSERT_THAT(trainer({"--config", saved / "config.yaml", "--work-dir", "run", "--resume", saved}),
              exits(0, "after step 8"));
  const std::vector<Json> expected = metrics(fixture);
  const std::vector<Json> actual = metrics("run");
  ASSERT_EQ(actual.size(), 12);
  // Steps 9 to 11, and the validation of the averaged weights.
  for (const std::size_t i : {0, 1, 2, 4}) {
    for (const auto& [name, value] : expected[expected.size() - actual.size() + i].items()) {
      if (!value.is_number()) continue;
      EXPECT_NEAR(actual[i].at(name), value, 1e-5) << name << actual[i];
    }
  }
}

}  // namespace
}  // namespace keel
