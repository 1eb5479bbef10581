// A model as a user would write it, of torch::nn modules, with dropout and BatchNorm.
#pragma once

#include <gtest/gtest.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/linear.h>

#include "keel/keel.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {

class OwnModel final : public Model {
 public:
  explicit OwnModel(const Options& options)
      : nan_at_(options.get_or<std::int64_t>("nan_at", 0)),
        first_(register_module("first", torch::nn::Linear(4, 16))),
        norm_(register_module("norm", torch::nn::BatchNorm1d(16))),
        last_(register_module("last", torch::nn::Linear(16, 2))) {}

  std::int64_t class_count() const override { return 2; }
  std::vector<std::string> validation_losses() const override { return {"loss"}; }
  Fields collate(std::span<const Sample> samples) const override { return stack_fields(samples); }

  Fields loss(const Fields& batch, const ForwardContext& context) override {
    const at::Tensor x = batch.at("x") * (context.step == nan_at_ ? NAN : 1);
    return {{"loss_own", at::cross_entropy_loss(logits(x), batch.at("gt_label"))}};
  }

  Predictions predict(const Fields& batch, const ForwardContext& /*context*/) override {
    const at::Tensor scores = logits(batch.at("x"));
    const at::Tensor* labels = batch.find("gt_label");
    return {{{"scores", scores}},
            labels ? Fields{{"loss", at::cross_entropy_loss(scores, *labels)}} : Fields{}};
  }

 private:
  at::Tensor logits(const at::Tensor& x) {
    return last_(at::dropout(norm_(first_(x)).relu(), 0.2, is_training()));
  }

  std::int64_t nan_at_;
  torch::nn::Linear first_;
  torch::nn::BatchNorm1d norm_;
  torch::nn::Linear last_;
};

/// 24 steps of it, in three epochs, on points whose class is the sign of their first value.
class OwnModelTest : public testing::Test {
 protected:
  OwnModelTest() {
    const at::Tensor x = at::randn({64, 4}, make_generator(RandomKey(1)));
    environment.registry.add<Model, OwnModel>("Own");
    add_samples(environment.registry, "Points",
                Samples::from_rows({{"x", x}, {"gt_label", x.select(1, 0).gt(0).to(at::kLong)}},
                                   {"left", "right"}));
  }

  Config config(const std::string& run) const {
    return Config::from_yaml(R"(
        model: {type: Own}
        train_dataloader: {batch_size: 8, num_workers: 2, dataset: {type: Points}}
        val_dataloader: {batch_size: 16, dataset: {type: Points}}
        val_evaluator: []
        optim_wrapper: {optimizer: {type: SGD, lr: 0.1, momentum: 0.9}}
        train_cfg: {max_epochs: 3}
        default_hooks: {logger: {interval: 1}}
        randomness: {seed: 3}
        runtime: {device: cpu})")
        .set("work_dir", scratch / run);
  }

  std::string weights(const std::string& run) const {
    return contents_of(scratch / run / "checkpoints/last/model.safetensors");
  }

  Scratch scratch;
  Environment environment;
};

}  // namespace keel
