// Trains a network of its own on samples in memory, on a background thread, and then predicts.
// The samples are points on two spirals. Run it again, and it goes on from where it was.

#include <future>
#include <iostream>
#include <numbers>

#include <keel/keel.h>

#include <torch/nn/modules/linear.h>

namespace {

class Perceptron final : public keel::Model {
 public:
  Perceptron(const keel::Options& options, const Context& context)
      : classes_(context.data.classes.count) {
    const auto width = options.get_or<std::int64_t>("width", 64, {1, 4096});
    first_ = register_module("first", torch::nn::Linear(2, width));
    second_ = register_module("second", torch::nn::Linear(width, width));
    last_ = register_module("last", torch::nn::Linear(width, classes_));
  }

  std::int64_t class_count() const override { return classes_; }

  keel::Fields collate(std::span<const keel::Sample> samples) const override {
    return keel::stack_fields(samples);
  }

  keel::Fields loss(const keel::Fields& batch, const keel::ForwardContext& /*context*/) override {
    return {{"loss_class", at::cross_entropy_loss(logits(batch), batch.at("gt_label"))}};
  }

  keel::Predictions predict(const keel::Fields& batch,
                            const keel::ForwardContext& /*context*/) override {
    return {{{"label", logits(batch).argmax(1)}}};
  }

 private:
  at::Tensor logits(const keel::Fields& batch) {
    return last_(second_(first_(batch.at("point")).relu()).relu());
  }

  std::int64_t classes_;
  torch::nn::Linear first_{nullptr};
  torch::nn::Linear second_{nullptr};
  torch::nn::Linear last_{nullptr};
};

class Hits final : public keel::Metric {
 public:
  explicit Hits(const keel::Options& /*options*/) {}

  std::vector<std::string> names() const override { return {"accuracy"}; }
  void clear() override { counts_.zero_(); }

  void process(const keel::Batch& batch, const keel::Fields& predictions) override {
    counts_[0] += predictions.at("label").eq(batch.fields.at("gt_label")).sum();
    counts_[1] += batch.size();
  }

  keel::Scalars compute(keel::ProcessGroup& group) override {
    group.sum(counts_);
    return {{"accuracy", (counts_[0] / counts_[1]).item<double>()}};
  }

 private:
  at::Tensor counts_ = at::zeros({2}, at::kDouble);
};

keel::Samples spirals(std::int64_t count) {
  const at::Tensor arm = at::arange(count) % 2;
  const at::Tensor radius = at::linspace(0.2, 2, count);
  const at::Tensor angle = (radius + arm) * std::numbers::pi;
  const at::Tensor points = at::stack({radius * angle.cos(), radius * angle.sin()}, 1);
  return keel::Samples::from_rows({{"point", points}, {"gt_label", arm}}, {"first", "second"});
}

int train_and_predict() {
  keel::Environment environment;
  environment.registry.add<keel::Model, Perceptron>("Perceptron");
  environment.registry.add<keel::Metric, Hits>("Hits");
  keel::add_samples(environment.registry, "TrainingPoints", spirals(2000));
  keel::add_samples(environment.registry, "OtherPoints", spirals(301));
  environment.logger = [](keel::LogLevel level, std::string_view message) {
    if (level >= keel::LogLevel::warning) std::cerr << message << '\n';
  };

  keel::Config config = keel::Config::from_yaml(R"(
    model: {type: Perceptron}
    train_dataloader: {batch_size: 50, dataset: {type: TrainingPoints}}
    val_dataloader: {batch_size: 100, dataset: {type: OtherPoints}}
    val_evaluator: {type: Hits}
    optim_wrapper: {optimizer: {type: AdamW, lr: 0.01}}
    param_scheduler: {type: CosineAnnealingLR}
  )");
  config.set("work_dir", "spirals_run").set("train_cfg", {{"max_epochs", 20}, {"val_interval", 5}});

  keel::Trainer trainer(config, environment, keel::Start::resume);
  trainer.on_validation([](const keel::Status& status) {
    std::cout << "epoch " << status.epoch << ": " << status.metrics.at("accuracy") << '\n';
  });
  std::future<keel::Status> result = std::async(std::launch::async, [&] { return trainer.run(); });
  // This thread is free meanwhile. It could call trainer.request_stop().
  while (result.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready) {
    const keel::Status now = trainer.status();
    std::cout << "step " << now.step << " of " << now.max_steps << '\n';
  }

  const keel::Predictor predictor(result.get().work_dir, environment);
  const keel::Prediction found = predictor.predict(keel::Fields{{"point", at::tensor({1.F, 0.F})}});
  const std::string& arm = predictor.class_names().at(found.fields.at("label").item<long>());
  std::cout << "(1, 0) is on the " << arm << " spiral\n";
  return arm == "second" ? 0 : 1;
}

}  // namespace

int main() {
  try {
    return train_and_predict();
  } catch (const keel::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.fault());
  }
}
