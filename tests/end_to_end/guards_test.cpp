#include "tests/support/trainer_test.h"

namespace keel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct Injection {
  std::string name;
  /// The options that make it happen at a step, given an unshuffled dataset.
  std::function<std::string(int step)> at;
  std::string blame;
};

std::vector<Injection> injections() {
  std::vector<Injection> all;
  for (const std::string value : {"nan", "inf"}) {
    const auto fault = [=](const std::string& settings) {
      return [=](int step) {
        return fmt::format("fault={{{}, value: {}, steps: {}}}", settings, value, step);
      };
    };
    all.push_back({value + "_in_the_input",
                   [=](int step) {
                     return fmt::format(
                         "last_transform={{type: SpoilSamples, value: {}, indices: {}}}", value,
                         8 * step - 3);
                   },
                   "the input img of shapes-0["});
    all.push_back({value + "_in_an_activation",
                   fault("kind: output, layer: net.backbone.layer1.1.conv2"),
                   "the output of net.backbone.layer1.1.conv2."});
    all.push_back({value + "_in_the_loss", fault("kind: loss"), "the loss term loss_extra."});
    all.push_back({value + "_in_a_gradient",
                   fault("kind: gradient, layer: net.backbone.layer2.0.bn1"),
                   "the backward pass of net.backbone.layer2.0.bn1."});
  }
  return all;
}

class NonFinite : public TrainerTest, public testing::WithParamInterface<Injection> {
 protected:
  static Words options(int step, const std::string& action) {
    return {GetParam().at(step), "guards.nonfinite.action=" + action, "train_cfg.max_epochs=1",
            "train_dataloader.sampler.shuffle=false", "default_hooks.checkpoint.interval=2"};
  }
};

TEST_P(NonFinite, HaltsInThatStepAndReplays) {
  EXPECT_THAT(train("run", options(4, "halt")),
              exits(3, "error: step 4: ", GetParam().blame, "saved after step 3"));
  EXPECT_THAT(saved_steps("run"), ElementsAre(1, 2, 3));

  const fs::path incident = scratch / "run/incidents/step_00000004";
  const Json report = Json::parse(contents_of(incident / "incident.json"));
  EXPECT_EQ(report.at("step"), 4);
  EXPECT_EQ(report.at("rank"), 0);
  EXPECT_EQ(report.at("samples").size(), 4);
  EXPECT_EQ(report.at("history").size(), 3);
  EXPECT_GT(scalars_from_json(report.at("rates")).at("lr"), 0);
  EXPECT_THAT(Child({binary_path("test_trainer"), "replay", incident}).wait(),
              exits(3, "step 4 is reproduced", GetParam().blame));
}

TEST_P(NonFinite, SkipLeavesEverythingAsItWas) {
  ASSERT_THAT(train("run", options(4, "skip")), exits(0, "step 4: ", GetParam().blame, "skipped"));
  expect_same_state(checkpoint("run", 3), checkpoint("run", 4));
  EXPECT_NE(contents_of(checkpoint("run", 4) / "model.safetensors"),
            contents_of(checkpoint("run", 5) / "model.safetensors"));
}

TEST_P(NonFinite, SkipOfTheFirstStepLeavesTheStartingState) {
  ASSERT_THAT(train("halted", options(1, "halt")), exits(3, "step 1: ", GetParam().blame));
  ASSERT_THAT(train("run", options(1, "skip")), exits(0, "step 1: "));
  expect_same_state(checkpoint("halted", 0), checkpoint("run", 1));
  const Checkpoint saved = read_checkpoint(checkpoint("run", 1));
  for (const auto& [name, tensor] : saved.part("optimizer").tensors) {
    EXPECT_FALSE(tensor.any().item<bool>()) << name;
  }
}

TEST_P(NonFinite, RollbackPassesOverTheBatch) {
  const Words rarely{"default_hooks.checkpoint.interval=4"};
  ASSERT_THAT(train("run", options(4, "rollback") + rarely),
              exits(0, "step 4: ", GetParam().blame, "rolled back to step 2"));
  ASSERT_THAT(train("skipped", options(4, "skip") + rarely), exits(0));
  expect_same_run("skipped", "run");
}

INSTANTIATE_TEST_SUITE_P(Guards, NonFinite, testing::ValuesIn(injections()),
                         [](const auto& entry) { return entry.param.name; });

using Guard = TrainerTest;

TEST_F(Guard, SkipsHaveABudget) {
  EXPECT_THAT(train("run", {"fault={kind: loss, steps: [2, 3, 5]}",
                            "guards.nonfinite={action: skip, max_skips: 2}"}),
              exits(3, "error: step 5: ", "max_skips allows no more"));
}

TEST_F(Guard, RollbacksAreBoundedAndLowerTheRate) {
  EXPECT_THAT(
      train("run", {"fault={kind: loss, steps: [1, 10, 14]}",
                    "guards.nonfinite={action: rollback, max_rollbacks: 2, lr_factor: 0.5}"}),
      exits(3, "rolled back to step 0", "error: step 14: ", "max_rollbacks allows no more"));
  EXPECT_NEAR(series("run", "train", "lr").back(), 0.05 / 4, 1e-12);
}

TEST_F(Guard, AHaltedRunResumesWithAnotherAction) {
  const Words fault{"fault={kind: loss, steps: 7}"};
  const Words skipping = fault + Words{"guards.nonfinite.action=skip"};
  ASSERT_THAT(train("run", fault), exits(3));
  ASSERT_THAT(resume("run", skipping), exits(0, "guards.nonfinite.action: null -> skip"));
  ASSERT_THAT(train("unbroken", skipping), exits(0));
  expect_same_run("unbroken", "run");
}

TEST_F(Guard, ReplayShowsWhenAChangeCuresTheFault) {
  ASSERT_THAT(train("run", {"fault={kind: loss, steps: 2}"}), exits(3));
  EXPECT_THAT(Child({binary_path("test_trainer"), "replay", scratch / "run/incidents/step_00000002",
                     "--cfg-options", "model.fault.steps=[]"})
                  .wait(),
              exits(0, "does not recur"));
}

TEST_F(Guard, SpikesWarnByDefaultAndTakeEveryAction) {
  const Words spike{"fault={kind: loss, value: large, steps: 10}", "guards.spike.min_steps=5"};
  const auto under = [&](const std::string& action) {
    return train(action, spike + Words{"guards.spike.action=" + action});
  };
  EXPECT_THAT(train("run", spike), exits(0, "warning: step 10: loss is", "its recent median"));
  EXPECT_THAT(under("halt"), exits(3, "error: step 10: loss is"));
  EXPECT_THAT(under("skip"), exits(0, "skipped"));
  EXPECT_THAT(under("rollback"), exits(0, "rolled back to step 8"));
  expect_same_run("skip", "rollback");
  EXPECT_THAT(under("ignore").output, Not(HasSubstr("warning")));
  expect_same_run("run", "ignore");
}

TEST_F(Guard, AnOverflowOfTheLossScaleIsNoFault) {
  ASSERT_THAT(train("run", {"runtime.precision=fp16", "optim_wrapper.loss_scale.init_scale=1e7"}),
              exits(0, "overflowed fp16"));
  EXPECT_FALSE(fs::exists(scratch / "run/incidents"));
  EXPECT_LT(series("run", "train", "loss_scale").back(), 1e7);
  EXPECT_LT(metrics("run", "train").back().at("loss"), 3);
}

TEST_F(Guard, WeightsThatOverflowAreNeverSaved) {
  const Outcome outcome = train("run", {"optim_wrapper.optimizer={lr: 1e38, weight_decay: 1e38}"});
  EXPECT_THAT(outcome, exits(3, "is not finite", "was not saved"));
  EXPECT_THAT(saved_steps("run"), testing::IsEmpty());
}

TEST_F(Guard, BadSamplesAreNamedAndReplacedAlikeEveryTime) {
  const Words bad{"last_transform={type: SpoilSamples, indices: [0, 17]}",
                  "guards.bad_samples.budget=2"};
  ASSERT_THAT(train("run", bad), exits(0, "shapes-0[0]: it is spoilt", "shapes-0[17]: it is"));
  ASSERT_THAT(train("again", bad + Words{"train_dataloader.num_workers=0"}), exits(0));
  expect_same_run("run", "again");
  EXPECT_THAT(train("strict", bad + Words{"guards.bad_samples.budget=1"}),
              exits(2, "bad sample 2", "guards.bad_samples.budget allows 1"));
}

TEST_F(Guard, ABadValidationSampleIsNeverPassedOver) {
  EXPECT_THAT(train("run", {"val_dataloader.dataset.pipeline=[{type: SpoilSamples, indices: 9}]"}),
              exits(2, "shapes-1[9]: it is spoilt", "saved after step 6"));
}

TEST_F(Guard, DeterministicModeNamesAnOperatorThatCannotComply) {
  const Words fault{"fault={kind: operator, steps: 2}"};
  EXPECT_THAT(train("loose", fault), exits(0));
  EXPECT_THAT(train("run", fault, {"--deterministic"}),
              exits(2, "the operator put_ cannot repeat"));
}

}  // namespace
}  // namespace keel
