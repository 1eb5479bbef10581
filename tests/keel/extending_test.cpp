// What users' own models and hooks may do, and what they are told when they may not.
#include "runtime/model/recompute.h"
#include "tests/keel/own_model.h"

namespace keel {
namespace {

// Its loss is a tenth of the sum of its weights, so every gradient is 0.1 for each use of a weight.
class TiedWeights final : public Model {
 public:
  explicit TiedWeights(const Options& options)
      : extra_loss_from_(options.get_or<std::int64_t>("extra_loss_from", 1000)),
        first_(register_module("first", torch::nn::Linear(1, 1))) {
    register_module("second", first_);
    first_->bias.set_requires_grad(false);
    at::NoGradGuard no_grad;
    first_->weight.zero_();
  }

  std::int64_t class_count() const override { return 2; }
  Fields collate(std::span<const Sample> samples) const override { return stack_fields(samples); }
  Predictions predict(const Fields& batch, const ForwardContext& /*context*/) override {
    return {{{"scores", batch.at("x")}}};
  }

  Fields loss(const Fields& /*batch*/, const ForwardContext& context) override {
    Fields losses{{"loss_sum", 10 + (first_->weight + first_->bias).sum() / 10}};
    if (context.step >= extra_loss_from_) losses["loss_extra"] = first_->weight.sum() * 0 + 1;
    return losses;
  }

 private:
  std::int64_t extra_loss_from_;
  torch::nn::Linear first_;
};

class ScriptedHook final : public Hook {
 public:
  struct Script {
    std::function<void(Run&)> before_val{};
    std::function<void(Run&)> after_val{};
    std::function<void(Run&)> after_step{};
    std::vector<Switch> switches{};
  };
  explicit ScriptedHook(Script script) : script_(std::move(script)) {}

  void before_val(Run& run) override { call(script_.before_val, run); }
  void after_val(Run& run) override { call(script_.after_val, run); }
  void after_train_iter(Run& run, const StepReport& /*report*/) override {
    call(script_.after_step, run);
  }
  std::vector<Switch> switches() const override { return script_.switches; }

 private:
  static void call(const std::function<void(Run&)>& action, Run& run) {
    if (action) action(run);
  }

  Script script_;
};

class Extending : public OwnModelTest {
 protected:
  Extending() { environment.registry.add<Model, TiedWeights>("Tied"); }

  void add_hook(const std::string& type, const ScriptedHook::Script& script) {
    environment.registry.add<Hook>(
        type, [script](const Options& /*options*/, const Hook::Context& /*context*/) {
          return std::make_unique<ScriptedHook>(script);
        });
  }

  // The run has an EMA, and then the hook of that type.
  Config tied(const std::string& hook) const {
    return config("run")
        .set("model.type", "Tied")
        .set("optim_wrapper.optimizer.momentum", 0)
        .set("custom_hooks",
             {{{"type", "EMAHook"}, {"momentum", 0.5}}, {{"type", hook}, {"priority", "LOWEST"}}});
  }

  static double tied_weight(const keel::Run& run) {
    return run.model.weights().at("first.weight").item<double>();
  }
};

TEST_F(Extending, AWeightThatTwoLayersShareIsUpdatedAndAveragedOnce) {
  std::vector<double> trained;
  std::vector<double> validated;
  add_hook("Watch", {.before_val = [&](keel::Run& run) { validated.push_back(tied_weight(run)); },
                     .after_step = [&](keel::Run& run) { trained.push_back(tied_weight(run)); }});
  Trainer(tied("Watch"), environment).run();
  ASSERT_EQ(trained.size(), 24);
  EXPECT_NEAR(trained.back(), -24 * 0.01, 1e-6);
  // At this momentum the average comes to lag by one step.
  EXPECT_NEAR(validated.back(), -23 * 0.01, 1e-6);
}

TEST_F(Extending, AHookThatFailsBeforeValidationLeavesTheModelItsOwnWeights) {
  at::Tensor weight;
  add_hook("Fail", {.before_val = [&](keel::Run& run) {
             weight = run.model.weights().at("first.weight");
             throw InputError("not now");
           }});
  Trainer trainer(tied("Fail"), environment);
  EXPECT_THAT(refusal([&] { trainer.run(); }), mentions("not now"));
  EXPECT_NEAR(weight.item<double>(), -8 * 0.01, 1e-6);
}

TEST_F(Extending, AHookThatUnfreezesAWeightIsRefused) {
  add_hook("Thaw", {.after_step = [](keel::Run& run) {
             run.model.weights().at("first.bias").set_requires_grad(run.step >= 3);
           }});
  EXPECT_THAT(refusal([&] { Trainer(tied("Thaw"), environment).run(); }), mentions("first.bias"));
}

TEST_F(Extending, ALossMayAppearAtADeclaredSwitch) {
  add_hook("Declare", {.switches = {{.first_step = 10}}});
  Trainer trainer(tied("Declare").set("model.extra_loss_from", 10), environment);
  std::vector<std::int64_t> steps;
  trainer.on_step([&](const Status& now) {
    if (now.values.contains("loss_extra")) steps.push_back(now.step);
  });
  EXPECT_TRUE(trainer.run().is_finished);
  ASSERT_EQ(steps.size(), 15);
  EXPECT_EQ(steps.front(), 10);
}

struct Product final : Layer {
  static at::Tensor forward(const at::Tensor& a, const at::Tensor& b,
                            const ForwardContext& /*context*/) {
    return a * b;
  }
};

TEST(ActivationCheckpointing, GivesEveryTensorArgumentItsGradientAndRefusesACapturedOne) {
  const Product block;
  const ForwardContext context{.recomputes = true};
  const at::Tensor a = at::full({1}, 2.0F).requires_grad_();
  const at::Tensor b = at::full({1}, 3.0F).requires_grad_();
  run_block(block, a, context, b * 1).backward();
  EXPECT_EQ(a.grad().item<float>(), 3);
  EXPECT_EQ(b.grad().item<float>(), 2);

  const at::Tensor captured = run_segment(
      block, {a}, context,
      [b](at::TensorList given, const ForwardContext& /*inner*/) { return given[0] * b; });
  EXPECT_THAT([&] { captured.backward(); },
              testing::ThrowsMessage<std::exception>(mentions("neither its input nor its weight")));
}

}  // namespace
}  // namespace keel
