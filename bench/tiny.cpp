// Prints the seconds that a step of a tiny model takes in Keel's runner, with its default hooks and
// guards, and in a bare loop. tiny.py is the same in MMEngine.
//
//   tiny WORK_DIR

#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>

#include "keel/keel.h"
#include "runtime/core/stopwatch.h"

namespace keel {
namespace {

constexpr int kUntimed = 200;
constexpr int kTimed = 3000;

class Tiny final : public Model {
 public:
  explicit Tiny(const Options& /*options*/)
      : linear_(register_module("linear", torch::nn::Linear(4, 2))) {}

  std::int64_t class_count() const override { return 2; }
  Fields collate(std::span<const Sample> samples) const override { return stack_fields(samples); }

  Fields loss(const Fields& batch, const ForwardContext& /*context*/) override {
    return {{"loss_own", at::cross_entropy_loss(linear_(batch.at("x")), batch.at("gt_label"))}};
  }

  Predictions predict(const Fields& batch, const ForwardContext& /*context*/) override {
    return {{{"scores", linear_(batch.at("x"))}}, {}};
  }

 private:
  torch::nn::Linear linear_;
};

double seconds_a_step(const auto& step) {
  for (int i = 0; i < kUntimed; ++i) step();
  const Stopwatch clock;
  for (int i = 0; i < kTimed; ++i) step();
  return clock.seconds() / kTimed;
}

Fields points(std::int64_t count) {
  return {{"x", at::randn({count, 4})}, {"gt_label", at::randint(2, {count}, at::kLong)}};
}

double time_runner(const std::string& work_dir) {
  Environment environment;
  environment.process = std::make_shared<Process>();
  environment.logger = [](LogLevel /*level*/, std::string_view line) { fmt::print("{}\n", line); };
  environment.registry.add<Model, Tiny>("Tiny");
  add_samples(environment.registry, "Points", Samples::from_rows(points(8000), {"a", "b"}));
  Trainer trainer(Config::from_yaml(R"(
      model: {type: Tiny}
      train_dataloader: {batch_size: 2, num_workers: 0, dataset: {type: Points}}
      optim_wrapper: {optimizer: {type: SGD, lr: 0.01}}
      train_cfg: {max_epochs: 1}
      runtime: {device: cpu})")
                      .set("work_dir", work_dir),
                  environment);
  return seconds_a_step([&] { trainer.step(); });
}

double time_bare_loop() {
  const Node nothing{Node::Map{}};
  Tiny model{Options(nothing)};
  torch::optim::SGD optimizer(model.parameters(), 0.01);
  const Fields batch = points(2);
  return seconds_a_step([&] {
    model.loss(batch, {}).at("loss_own").backward();
    optimizer.step();
    optimizer.zero_grad();
  });
}

}  // namespace
}  // namespace keel

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const keel::Json seconds{{"runner", keel::time_runner(arguments.at(1))},
                           {"bare", keel::time_bare_loop()}};
  fmt::print("{}\n", seconds.dump());
}
