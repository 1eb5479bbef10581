// The accelerator path, on the simulated device and, where there is one, on a GPU.

#include "runtime/device/cuda.h"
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

TEST_P(Accelerator, TwoOfThemTrainAsTwoCpusDo) {
  if (GetParam() == "cuda" && survey_cuda().gpus.size() < 2) GTEST_SKIP() << "there is one GPU";
  expect_as_on_the_cpu("buckets", {"runtime.gradient_bucket_mb=0.002"}, {"--nproc", "2"});
  expect_as_on_the_cpu("synchronized",
                       {"net.backbone.norm_cfg.type=SyncBN", "train_dataloader.dataset.size=35"},
                       {"--nproc", "2"});
}

TEST_P(Accelerator, DoctorFindsItSound) {
  EXPECT_THAT(Child({binary_path("test_trainer"), "doctor", "--device", GetParam()}).wait(),
              exits(0, "rank 0 works on " + GetParam() + ":0, with "));
}

INSTANTIATE_TEST_SUITE_P(Device, Accelerator, testing::Values("sim", "cuda"),
                         [](const auto& entry) { return entry.param; });

using Simulator = TrainerTest;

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
