// The accelerator path, on the simulated device and, where there is one, on a GPU.

#include "runtime/core/text.h"
#include "runtime/device/cuda.h"
#include "runtime/dist/network.h"
#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::Each;

class Accelerator : public TrainerTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && survey_cuda().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  }

  static Words device() { return {"--device", GetParam(), "--deterministic"}; }

  /// Trains on the CPU and on the device, in float64.
  void expect_as_on_the_cpu(const std::string& run, const Words& options, const Words& flags = {}) {
    const Words exact = options + Words{"runtime.precision=fp64"};
    ASSERT_THAT(train(run + "_cpu", exact, flags), exits(0));
    ASSERT_THAT(train(run, exact, device() + flags), exits(0, GetParam() + ":0"));
    expect_close_losses(run + "_cpu", run, 1e-8);
  }

  double peak_memory(const std::string& run) const {
    const Words lines = read_lines(scratch / run / "metrics.jsonl");
    return Json::parse(lines.at(lines.size() - 2)).at("memory");
  }
};

TEST_P(Accelerator, TrainsAndValidatesAsTheCpuDoes) {
  expect_as_on_the_cpu("sgd", {});
  expect_as_on_the_cpu("adamw",
                       {"optim_wrapper.optimizer={_delete_: true, type: AdamW, lr: 0.01}",
                        "optim_wrapper.clip_grad={_delete_: true, type: value, clip_value: 0.1}",
                        "net.head.loss.class_weight=[1,2,1,2,1]"});
  ASSERT_THAT(train("tuned", {"runtime.tf32=false"}, device()), exits(0, "fp32, tuned"));
  expect_close_losses("sgd", "tuned", 1e-3);
}

// By the time a step is judged, the next one's passes are queued.
TEST_P(Accelerator, GuardsActAsOnTheCpu) {
  const Words fault{"fault={kind: gradient, layer: net.backbone.layer2.0.bn1, steps: [1, 10, 11]}"};
  expect_as_on_the_cpu("skip",
                       fault + Words{"guards.nonfinite.action=skip",
                                     "optim_wrapper.optimizer={_delete_: true, type: Adadelta}"});
  expect_as_on_the_cpu("rollback", fault + Words{"guards.nonfinite.action=rollback"});
  expect_as_on_the_cpu("warn",
                       {"fault={kind: loss, value: large, steps: 10}", "guards.spike.min_steps=5"});
  EXPECT_THAT(
      train("halt", fault + Words{"fault.steps=9"}, device()),
      exits(3, "step 9: ", "backward pass of net.backbone.layer2.0.bn1", "saved after step 8"));
  ASSERT_THAT(train("unbroken", {}, device()), exits(0));
  expect_same_state(checkpoint("unbroken", 8), checkpoint("halt", 8));
}

TEST_P(Accelerator, ResumesExactlyAndInNoMoreMemory) {
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    const Words options{
        "runtime.precision=" + precision, "net.backbone.base_channels=32",
        "optim_wrapper.loss_scale={init_scale: 1e39, backoff_factor: 1e-12, growth_interval: 4}"};
    ASSERT_THAT(train(precision, options, device()),
                exits(0, precision == "fp16" ? "overflowed" : ""));
    const std::string resumed = "resumed_" + precision;
    ASSERT_THAT(train(resumed, options, device() + Words{"--resume", checkpoint(precision, 8)}),
                exits(0));
    expect_same_state(checkpoint(precision), checkpoint(resumed));
    EXPECT_LE(peak_memory(resumed), peak_memory(precision));
  }
}

TEST_P(Accelerator, ARunMovesBetweenItAndTheCpu) {
  const Words exact{"runtime.precision=fp64"};
  ASSERT_THAT(train("unbroken", exact), exits(0));
  ASSERT_THAT(train("run", exact + Words{"train_cfg.max_epochs=1"}), exits(0));
  ASSERT_THAT(resume("run", exact + Words{"train_cfg.max_epochs=2"}, device()),
              exits(0, "and now uses"));
  ASSERT_THAT(resume("run", exact), exits(0));
  expect_close_losses("unbroken", "run", 1e-8);
}

TEST_P(Accelerator, DoctorFindsItSound) {
  EXPECT_THAT(Child({binary_path("test_trainer"), "doctor", "--device", GetParam()}).wait(),
              exits(0, "rank 0 works on " + GetParam() + ":0, with "));
}

INSTANTIATE_TEST_SUITE_P(Device, Accelerator, testing::Values("sim", "cuda"),
                         [](const auto& entry) { return entry.param; });

// Two ranks, each under a launcher of its own. NCCL takes them for two machines, so they may share
// a GPU.
class TwoAccelerators : public Accelerator {
 protected:
  /// Returns how the leader's launcher ends.
  Outcome train_both(const std::string& run, const Words& options, const Words& flags = {}) const {
    const std::string port = std::to_string(port_of(bind_socket({})));
    const auto start_rank = [&](int rank) {
      const auto gpu = rank % std::max<std::size_t>(survey_cuda().gpus.size(), 1);
      const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
      const Words place{"env", fmt::format("NCCL_HOSTID=host{}", rank),
                        "CUDA_VISIBLE_DEVICES=" + (visible && *visible != 0
                                                       ? std::string(split(visible, ',').at(gpu))
                                                       : std::to_string(gpu))};
      const Words job{"--nnodes",      "2",       "--node-rank",   std::to_string(rank),
                      "--master-addr", kLoopback, "--master-port", port};
      return Child(place + command(run, options, device() + job + flags), scratch.path());
    };
    const Child other = start_rank(1);
    return start_rank(0).wait();
  }

  Words killed_at_step_7() const {
    scratch.write("armed", "");
    return {"fault={kind: signal, signal: KILL, steps: 7, rank: 1, armed_by: armed}"};
  }

  const Words synchronized{"net.backbone.norm_cfg.type=SyncBN", "train_dataloader.dataset.size=35"};
};

TEST_P(TwoAccelerators, TrainAsOneProcessDoes) {
  const Words exact{"runtime.precision=fp64", "optim_wrapper.accumulative_counts=1",
                    "runtime.global_batch_size=8"};
  ASSERT_THAT(train("one", exact), exits(0));
  ASSERT_THAT(train_both("two", exact + Words{"runtime.gradient_bucket_mb=0.002"}),
              exits(0, GetParam() + ":0"));
  expect_close_losses("one", "two", 1e-8);
}

TEST_P(TwoAccelerators, ShareStatisticsAsTwoCpusDo) {
  const Words exact = synchronized + Words{"runtime.precision=fp64"};
  ASSERT_THAT(train("cpus", exact, {"--nproc", "2"}), exits(0));
  ASSERT_THAT(train_both("exact", exact), exits(0));
  expect_close_losses("cpus", "exact", 1e-8);
  ASSERT_THAT(train_both("tuned", synchronized + Words{"runtime.tf32=false"}), exits(0));
  expect_close_losses("cpus", "tuned", 1e-3);
}

// Under SyncBN the hosts have agreed before the passes, so the update is queued behind the dead
// sums.
TEST_P(TwoAccelerators, AKilledRankIsNamedAtOnceAndSpoilsNothing) {
  for (const auto& [run, options] : Named<Words>{{"plain", {}}, {"synchronized", synchronized}}) {
    const Words often = options + Words{"default_hooks.checkpoint.interval=6"};
    ASSERT_THAT(train_both("unbroken_" + run, often), exits(0));
    EXPECT_THAT(train_both(run, options + killed_at_step_7(), {"--heartbeat-timeout", "600"}),
                exits(5, "rank 1 on ", "saved after step 6"));
    expect_same_state(checkpoint("unbroken_" + run, 6), checkpoint(run));
  }
}

TEST_P(TwoAccelerators, RestartAfterAKill) {
  ASSERT_THAT(train_both("unbroken", {}), exits(0));
  ASSERT_THAT(train_both("run", killed_at_step_7(), {"--max-restarts", "1"}),
              exits(0, "Restart 1 of 1"));
  expect_same_run("unbroken", "run");
}

TEST_P(TwoAccelerators, AFaultThatIsMetWhileWorkingAheadLeavesTheRunSaved) {
  for (const int rank : {0, 1}) {
    const std::string fault = fmt::format("fault={{kind: memory, steps: 3, rank: {}}}", rank);
    EXPECT_THAT(train_both(std::to_string(rank), synchronized + Words{fault}),
                exits(4, "out of memory", "saved after step 2"));
  }
}

INSTANTIATE_TEST_SUITE_P(Device, TwoAccelerators, testing::Values("sim", "cuda"),
                         [](const auto& entry) { return entry.param; });

using Simulator = TrainerTest;

TEST_F(Simulator, AKernelThatComputesWronglyGivesWayToItsPlainForm) {
  const Words sim{"--device", "sim"};
  ASSERT_THAT(train("sound", {}, sim), exits(0));
  for (const std::string kernel :
       {"keel::draw_mask", "keel::batch_norm", "keel::batch_norm_gradients"}) {
    environment = {"KEEL_SIM_FAULT=" + kernel};
    ASSERT_THAT(train(kernel, {}, sim),
                exits(0, "warning: on sim:0, the kernel " + kernel + " gives other"));
    expect_close_losses("sound", kernel, 1e-3);
  }
  EXPECT_THAT(
      Child(Words{"env"} + environment + Words{binary_path("test_trainer"), "doctor"} + sim).wait(),
      exits(4, "keel::batch_norm_gradients"));
}

TEST_F(Simulator, ASteadyStepNeverStallsTheDevice) {
  EXPECT_THAT(stalls_by_step("sgd", ""), Each(0));
  EXPECT_THAT(stalls_by_step("adamw", "",
                             {"optim_wrapper.optimizer={_delete_: true, type: AdamW}",
                              "runtime.precision=fp16", "net.head.cal_acc=true",
                              "net.head.loss.class_weight=[1,2,1,2,1]"}),
              Each(0));
}

TEST_F(Simulator, AHookThatMayChangeThePassesCostsOneStallAStep) {
  EXPECT_THAT(stalls_by_step("run", ", {type: ListCalls, file: calls}"), Each(1));
}

using NoGpu = TrainerTest;

TEST_F(NoGpu, CudaIsRefusedClearly) {
  const CudaSurvey survey = survey_cuda();
  if (!survey.gpus.empty()) GTEST_SKIP() << "there is a GPU";
  const auto refused =
      exits(4, "error: cannot use CUDA: ", survey.built ? "driver" : "has no CUDA", "--device cpu");
  EXPECT_THAT(trainer({"--config", source_path("configs/quickstart.yaml"), "--device", "cuda"}),
              refused);
  EXPECT_THAT(trainer({"doctor", "--device", "cuda"}), refused);
}

}  // namespace
}  // namespace keel
