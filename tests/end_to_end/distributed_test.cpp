// Several processes on one machine: that they train as one does, and what becomes of their faults.

#include <csignal>

#include "runtime/core/text.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::HasSubstr;
using testing::Not;

Words on(int processes) { return {"--nproc", std::to_string(processes)}; }

// 30 steps of four micro-batches. An epoch's last step has two, and the second is short.
Words exact() {
  return {"runtime.precision=fp64", "runtime.global_batch_size=16",
          "train_dataloader.dataset.size=86", "train_cfg.max_epochs=5",
          "runtime.gradient_bucket_mb=0.002"};
}

using Distributed = TrainerTest;

TEST_F(Distributed, AnyNumberOfProcessesGivesTheSameLosses) {
  ASSERT_THAT(train("1", exact()), exits(0));
  ASSERT_EQ(metrics("1", "train").size(), 30);
  for (const int processes : {2, 3, 4}) {
    const std::string run = std::to_string(processes);
    const Words listed{
        "default_hooks.report.pictures=0",
        fmt::format("val_dataloader.dataset.pipeline=[{{type: ListLoads, file: {}.txt}}]", run)};
    ASSERT_THAT(train(run, exact() + listed, on(processes)), exits(0));
    expect_close_losses("1", run, 1e-8);
    EXPECT_EQ(series(run, "val", "accuracy/top1"), series("1", "val", "accuracy/top1"));
    // Each rank also tries the first sample at the start, and so does the check of the data.
    const Words loads = read_lines(scratch / (run + ".txt"));
    for (int i = 0; i < 23; ++i) {
      EXPECT_EQ(std::ranges::count(loads, fmt::format("shapes-1[{}]", i)),
                5 + (i == 0 ? processes + 1 : 0));
    }
  }
}

TEST_F(Distributed, ARunSavedOnFourGoesOnWithFewerOrMore) {
  const Words options =
      exact() + Words{"runtime.global_batch_size=null", "optim_wrapper.accumulative_counts=1"};
  ASSERT_THAT(train("4", options, on(4)), exits(0));
  for (const int processes : {1, 2, 5}) {
    const std::string run = std::to_string(processes);
    fs::copy(scratch / "4", scratch / run,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    ASSERT_THAT(
        train(run, options, on(processes) + Words{"--resume", checkpoint(run, 16)}),
        exits(0, "each of 4 x 4 samples", processes == 5 ? "nothing to do" : "after step 16"));
    expect_close_losses("4", run, 1e-8);
  }
}

TEST_F(Distributed, AParameterThatSomeRanksDoNotUseNeedsNoFlag) {
  const Words options = exact() + Words{"fault={kind: branch}"};
  ASSERT_THAT(train("1", options), exits(0));
  ASSERT_THAT(train("4", options, on(4)), exits(0));
  expect_close_losses("1", "4", 1e-8);
  const Checkpoint last = read_checkpoint(checkpoint("4"));
  EXPECT_GT(last.part("model").tensors.at("branch")[0].item<double>(), 0.01);
}

TEST_F(Distributed, CompressedGradientsStayClose) {
  ASSERT_THAT(train("full", {}, on(2)), exits(0));
  ASSERT_THAT(train("compressed", {"runtime.gradient_compression=bf16"}, on(2)), exits(0));
  EXPECT_NE(metrics("full"), metrics("compressed"));
  expect_close_losses("full", "compressed", 0.01);
}

// Without dropout and its keys, and with an epoch's last step leaving two of three ranks idle.
TEST_F(Distributed, SyncBnOverRanksIsBatchNormOverTheirBatches) {
  for (const auto& [precision, tolerance] : Named<double>{{"fp64", 1e-8}, {"fp32", 1e-4}}) {
    const Words options{"runtime.precision=" + precision,   "optim_wrapper.accumulative_counts=1",
                        "train_dataloader.dataset.size=40", "net.backbone.drop_path_rate=0",
                        "net.head.dropout_rate=0",          "train_cfg.max_epochs=2"};
    ASSERT_THAT(train("whole" + precision, options + Words{"train_dataloader.batch_size=12"}),
                exits(0));
    ASSERT_THAT(train(precision, options + Words{"net.backbone.norm_cfg.type=SyncBN"}, on(3)),
                exits(0, "warning: SyncBN"));
    expect_close_losses("whole" + precision, precision, tolerance);
  }
}

TEST_F(Distributed, TestingSharesOutTheSamples) {
  ASSERT_THAT(train("run"), exits(0));
  ASSERT_THAT(train("run", {}, Words{"test", "--checkpoint", checkpoint("run")} + on(3)), exits(0));
  EXPECT_NEAR(series("run", "test", "loss").at(0), series("run", "val", "loss").back(), 1e-12);
}

TEST_F(Distributed, ANanOnOneRankIsEveryRanksVerdict) {
  const Words fault{"fault={kind: output, layer: net.backbone.layer1.1.conv2, steps: 5, rank: 1}"};
  for (const std::string norm : {"BN", "SyncBN"}) {
    EXPECT_THAT(
        train(norm, fault + Words{"net.backbone.norm_cfg.type=" + norm}, on(2)),
        exits(3, "error: step 5: ", "layer1.1.conv2.", "on rank 1: ", "saved after step 4"));
  }
  ASSERT_THAT(train("skip", fault + Words{"guards.nonfinite.action=skip"}, on(2)), exits(0));
  ASSERT_THAT(train("rollback", fault + Words{"guards.nonfinite.action=rollback"}, on(2)),
              exits(0));
  expect_same_run("skip", "rollback");
}

TEST_F(Distributed, AnErrorOnOneRankIsTheJobsAndIsNotRestarted) {
  const Outcome outcome =
      train("run", {"val_dataloader.dataset.pipeline=[{type: SpoilSamples, indices: 5}]"},
            on(2) + Words{"--max-restarts", "2"});
  EXPECT_THAT(outcome, exits(2, "error: rank 1: shapes-1[5]: it is spoilt", "saved after step 3"));
  EXPECT_THAT(outcome.output, Not(HasSubstr("Restart")));
}

TEST_F(Distributed, WeightsThatDriftApartAreCaught) {
  EXPECT_THAT(
      train("run", {"fault={kind: drift, steps: 2, rank: 2}", "runtime.verify_interval=3"}, on(3)),
      exits(4, "after step 3, rank 2 has other weights", "net.head.layers.1.fc.bias"));
}

TEST_F(Distributed, ASignalToOneRankStopsAll) {
  EXPECT_THAT(train("run", {"fault={kind: signal, steps: 2, rank: 1}"}, on(2)),
              exits(128 + SIGTERM, "saved after step 2"));
}

TEST_F(Distributed, AStepHasOneAgreementBesideItsSums) {
  ASSERT_THAT(train("run", {"custom_hooks=[{type: ListCollectives, file: counts}]"}, on(2)),
              exits(0));
  const Words totals = read_lines(scratch / "counts");
  // The sums are of the gradients, the statistics and the losses.
  EXPECT_EQ(std::stoi(totals[1]) - std::stoi(totals[0]), 1 + 3);
}

TEST_F(Distributed, AJobThatSlurmOrTorchrunHasStartedAgainResumes) {
  ASSERT_THAT(train("run", {"train_cfg.max_epochs=1"}, on(2)), exits(0));
  environment.emplace_back("SLURM_RESTART_COUNT=1");
  EXPECT_THAT(train("run", {"train_cfg.max_epochs=2"}, on(2)), exits(0, "after step 3"));
  EXPECT_THAT(train("run", {"train_cfg.max_epochs=3"}), exits(0, "after step 6"));

  // Rank 0's machine is new to the job.
  environment.back() = "TORCHELASTIC_RESTART_COUNT=1";
  const Words job{"env", "SLURM_STEP_NUM_TASKS=2", "SLURM_STEP_NUM_NODES=1",
                  "SLURM_JOB_ID=" + std::to_string(getpid())};
  const Words longer{"train_cfg.max_epochs=4"};
  const Child old(job + Words{"SLURM_PROCID=1", "SLURM_LOCALID=1"} + command("run", longer),
                  scratch.path());
  environment.pop_back();
  EXPECT_THAT(Child(job + Words{"SLURM_PROCID=0"} + command("run", longer), scratch.path()).wait(),
              exits(0, "after step 9"));
}

TEST_F(Distributed, TwoJobsShareAMachine) {
  Child first = start("first", {}, on(2));
  EXPECT_THAT(train("second", {}, on(2)), exits(0));
  EXPECT_THAT(first.wait(), exits(0));
}

TEST_F(Distributed, MpirunStartsAJob) {
  if (Child({"mpirun", "--version"}).wait().output.find("Open MPI") == std::string::npos) {
    GTEST_SKIP() << "Open MPI is not installed";
  }
  const Words mpirun{"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"};
  ASSERT_THAT(Child(mpirun + command("mpi"), scratch.path()).wait(), exits(0));
  ASSERT_THAT(train("own", {}, on(2)), exits(0));
  expect_same_run("own", "mpi");
}

TEST_F(Distributed, DoctorTestsAnAllReduce) {
  EXPECT_THAT(trainer({"doctor", "--device", "cpu"}),
              exits(0, "LibTorch", "disk", "rank 0 works on cpu"));
  EXPECT_THAT(trainer({"doctor", "--device", "cpu", "--nproc", "2"}),
              exits(0, "rank 1 works on cpu; all-reduce"));
}

class Supervision : public TrainerTest {
 protected:
  static Words impatient(int processes) {
    return on(processes) + Words{"--heartbeat-timeout", "3"};
  }

  static Words signalling(const std::string& signal, int rank) {
    return {fmt::format("fault={{kind: signal, signal: {}, steps: 7, rank: {}, armed_by: armed}}",
                        signal, rank)};
  }

  void SetUp() override { scratch.write("armed", ""); }

  /// Every process of a run has the scratch folder as its current one.
  bool has_orphans() const {
    return std::ranges::any_of(fs::directory_iterator("/proc"), [&](const fs::path& process) {
      std::error_code gone;
      return fs::read_symlink(process / "cwd", gone) == scratch.path();
    });
  }

  void TearDown() override {
    EXPECT_TRUE(eventually([&] { return !has_orphans(); }, 5));
  }
};

TEST_F(Supervision, AKilledRankIsNamedAndTheLeaderSaves) {
  EXPECT_THAT(train("run", signalling("KILL", 1), on(2)),
              exits(5, "error: rank 1 on ", "was killed by signal 9", "while computing at step 7"));
  EXPECT_EQ(saved_steps("run").back(), 6);
}

TEST_F(Supervision, AFrozenRankIsNamed) {
  EXPECT_THAT(train("run", signalling("STOP", 1), impatient(2)),
              exits(5, "error: rank 1 on ", "was frozen for 3 s"));
  EXPECT_EQ(saved_steps("run").back(), 6);
}

TEST_F(Supervision, ASlowRankIsWaitedFor) {
  EXPECT_THAT(train("run", {"fault={kind: sleep, seconds: 6, steps: 7, rank: 1, armed_by: armed}"},
                    impatient(2)),
              exits(0, "warning: rank 1 on ", "has been computing at step 7", "It is alive"));
}

TEST_F(Supervision, AStuckRankIsNamedWithWhatItWasDoing) {
  EXPECT_THAT(train("run", {"fault={kind: sleep, steps: 5, rank: 1}"},
                    on(3) + Words{"--stall-timeout", "4"}),
              exits(5, "error: the job is stuck: rank 1 on ", "has been computing at step 5"));
}

TEST_F(Supervision, RanksDieWithTheirLauncher) {
  Child launcher = start("run", {"fault={kind: sleep, steps: 2}"}, on(2));
  ASSERT_TRUE(launcher.prints("asleep"));
  ASSERT_TRUE(has_orphans());
  launcher.send(SIGKILL);
  EXPECT_THAT(launcher.wait(), exits(128 + SIGKILL));
}

TEST_F(Supervision, ASignalToTheLauncherSavesAndIsNotRestarted) {
  Child launcher =
      start("run", {"train_cfg.max_epochs=100000"}, on(2) + Words{"--max-restarts", "1"});
  ASSERT_TRUE(launcher.prints("(train)"));
  launcher.send(SIGUSR1);
  EXPECT_THAT(launcher.wait(), exits(128 + SIGUSR1, "The run is saved"));
}

TEST_F(Supervision, ARestartedJobEndsWithAnUnbrokenOnesWeights) {
  const Words longer{"train_cfg.max_epochs=6", "runtime.gradient_bucket_mb=0.002"};
  ASSERT_THAT(train("unbroken", longer, on(4)), exits(0));
  for (const auto& [signal, rank] : Named<int>{{"KILL", 2}, {"KILL", 0}, {"STOP", 3}}) {
    const std::string run = signal + std::to_string(rank);
    scratch.write("armed", "");
    ASSERT_THAT(
        train(run, longer + signalling(signal, rank), impatient(4) + Words{"--max-restarts", "1"}),
        exits(0, fmt::format("warning: rank {} on ", rank), "Restart 1 of 1", "Resuming from"));
    expect_same_run("unbroken", run);
  }
}

TEST_F(Supervision, RestartsAreBoundedAndWorkForOneProcess) {
  EXPECT_THAT(
      train("run", {"fault={kind: signal, signal: KILL, steps: 7}"}, {"--max-restarts", "2"}),
      exits(5, "Restart 2 of 2", "error: rank 0 on "));
}

}  // namespace
}  // namespace keel
