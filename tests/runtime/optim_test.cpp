// tests/parity compares every schedule and optimiser with MMEngine. These need no Python.

#include <numbers>

#include "runtime/core/random.h"
#include "runtime/guards/spike_detector.h"
#include "runtime/optim/loss_scaler.h"
#include "runtime/optim/optimizer.h"
#include "runtime/optim/schedule.h"
#include "runtime/runtime.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

Registry runtime_registry() {
  Registry registry;
  register_runtime(registry);
  return registry;
}

Schedule make_schedule(const std::string& yaml, Timeline timeline = {true, 6, 2}) {
  return {
      InlineConfig("param_scheduler: " + yaml).options, runtime_registry(), {timeline}, {{1, 0.9}}};
}

void expect_rates(const std::string& yaml, const std::vector<double>& expected) {
  Schedule schedule = make_schedule(yaml);
  std::vector<double> rates(6);
  for (int step = 6; step >= 1; --step) rates[step - 1] = schedule.at(step)[0].lr;
  EXPECT_THAT(rates, Pointwise(DoubleNear(1e-12), expected)) << yaml;
}

TEST(Schedule, IsAFunctionOfTheStep) {
  expect_rates("{type: LinearLR, start_factor: 0.25, end: 4, by_epoch: false}",
               {0.25, 0.5, 0.75, 1, 1, 1});
  expect_rates("{type: ConstantLR, factor: 0.5, end: 2}", {0.5, 0.5, 1, 1, 1, 1});
  expect_rates("{type: StepLR, step_size: 2}", {1, 1, 1, 1, 0.1, 0.1});
  expect_rates("{type: ExponentialLR, gamma: 0.5}", {1, 1, 0.5, 0.5, 0.25, 0.25});
  expect_rates("{type: PolyLR, by_epoch: false}", {1, 0.8, 0.6, 0.4, 0.2, 0});
  expect_rates("{type: CosineAnnealingLR}", {1, 1, 0.75, 0.75, 0.25, 0.25});
  expect_rates(
      "{type: CosineRestartLR, periods: [3, 3], restart_weights: [1, 0.5], by_epoch: false}",
      {1, 0.75, 0.25, 0.5, 0.375, 0.125});
}

TEST(Schedule, ChainsSchedulers) {
  expect_rates(
      "[{type: LinearLR, start_factor: 0.25, end: 4, by_epoch: false},"
      " {type: MultiStepLR, milestones: [1, 2], gamma: 0.5}]",
      {0.25, 0.5, 0.375, 0.5, 0.25, 0.25});
}

TEST(Schedule, CountsMicroBatchesAsTheConfigDoes) {
  Schedule schedule =
      make_schedule("{type: ExponentialLR, gamma: 0.5, by_epoch: false}", {false, 6, 6, 2});
  EXPECT_EQ(schedule.at(2)[0].lr, 0.125);
}

TEST(Schedule, RefusesOneThatCouldNeverAdvance) {
  EXPECT_THAT(refusal([] { make_schedule("{type: StepLR, step_size: 1}", {false, 6, 6}); }),
              mentions("test.yaml:1", "by_epoch: false"));
}

// The value of a parameter that starts at 1, after two steps with a gradient of 2 and a blocked
// one between them.
double after_two_steps(const std::string& yaml, c10::ScalarType dtype = at::kDouble) {
  const std::vector<Parameter> parameters{{"w", at::ones({1}, dtype)}};
  const auto optimizer =
      runtime_registry().build<Optimizer>(InlineConfig(yaml).options, {parameters});
  for (int step = 0; step < 3; ++step) {
    parameters[0].value.mutable_grad() = at::full({1}, step == 1 ? NAN : 2.0, dtype);
    optimizer->step(std::array{ParameterGroup{.members = {0}}}, std::array{optimizer->base_rates()},
                    at::scalar_tensor(step == 1, at::kBool));
    if (step != 1) optimizer->count_update();
  }
  return parameters[0].value.item<double>();
}

TEST(Optimizer, FollowsItsRule) {
  EXPECT_NEAR(after_two_steps("{type: SGD, lr: 0.1, momentum: 0.5}"), 1 - 0.2 - 0.3, 1e-12);
  EXPECT_NEAR(after_two_steps("{type: Adam, lr: 0.1}"), 0.8, 1e-8);
  EXPECT_NEAR(after_two_steps("{type: AdamW, lr: 0.1, weight_decay: 1}"), 0.8 * 0.9 - 0.1, 1e-8);
  EXPECT_NEAR(after_two_steps("{type: Adadelta, rho: 0, eps: 4}"),
              1 - std::numbers::sqrt2 - std::numbers::sqrt3, 1e-12);
  EXPECT_NEAR(after_two_steps("{type: RMSprop, lr: 0.1, alpha: 0.5, momentum: 0.5}"),
              1 - 0.15 * std::numbers::sqrt2 - 0.2 / std::numbers::sqrt3, 1e-8);
}

TEST(Optimizer, AdadeltaInOnePassFollowsTheSameRule) {
  const std::string yaml = "{type: Adadelta, lr: 0.7, rho: 0.8, eps: 0.1, weight_decay: 0.3}";
  EXPECT_NEAR(after_two_steps(yaml, at::kFloat), after_two_steps(yaml), 1e-6);
}

TEST(ParameterGroups, DecayTheRateByLayer) {
  const std::vector<Parameter> parameters{
      {"backbone.cls_token", at::ones({1, 1, 2})},
      {"backbone.layers.0.attn.qkv.weight", at::ones({2, 2})},
      {"backbone.layers.1.gamma_1", at::ones({2})},
      {"decode_head.conv_seg.weight", at::ones({2, 2})},
      {"backbone.patch_embed.projection.weight", at::ones({2, 2})}};
  const InlineConfig config(
      "{constructor: LayerDecayOptimizerConstructor,"
      " paramwise_cfg: {num_layers: 2, layer_decay_rate: 0.5}}");
  Log log;
  using testing::ElementsAre;
  using testing::FieldsAre;
  EXPECT_THAT(
      group_parameters(config.options, runtime_registry(), parameters, log),
      ElementsAre(FieldsAre(0.125, 1, ElementsAre(0, 4)), FieldsAre(0.25, 1, ElementsAre(1)),
                  FieldsAre(0.5, 0, ElementsAre(2)), FieldsAre(1, 1, ElementsAre(3))));
  EXPECT_THROW(group_parameters(config.options, runtime_registry(), {parameters[3]}, log),
               InputError);
}

TEST(LossScaler, BacksOffAndGrowsAndGivesUp) {
  LossScaler scaler(InlineConfig("loss_scale: {init_scale: 8, growth_interval: 2}").options, true);
  scaler.update(true);
  scaler.update(false);
  EXPECT_EQ(scaler.scale(), 4);
  scaler.update(false);
  EXPECT_EQ(scaler.scale(), 8);
  for (int i = 0; i < 24; ++i) {
    EXPECT_TRUE(scaler.explains_overflow());
    scaler.update(true);
  }
  EXPECT_FALSE(scaler.explains_overflow());
}

TEST(SpikeDetector, IsNotMisledByEarlierSpikesOrNoise) {
  const SpikeDetector detector(InlineConfig("window: 50").options);
  Random random(RandomKey(4));
  std::vector<double> steady(50);
  std::vector<double> noisy(50);
  for (double& value : steady) value = random.chance(0.1) ? 1e6 : random.uniform(0.9, 1.1);
  for (double& value : noisy) value = std::exp(random.uniform(-2, 2));
  EXPECT_NEAR(detector.usual_range(steady)->median, 1, 0.1);
  EXPECT_NEAR(detector.usual_range(steady)->limit, 4, 0.4);
  EXPECT_GT(detector.usual_range(noisy)->limit, 20);
  EXPECT_FALSE(detector.usual_range(std::span(steady).first(10)));
}

}  // namespace
}  // namespace keel
