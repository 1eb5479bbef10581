// A model and a hook for `trainer --plugin`. The model is made of plain torch::nn modules. Its
// dropout and its BatchNorm resume bit for bit, and are undone with a bad step, as Keel's own are.

#include <keel/components.h>

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

namespace {

class SmallNet final : public keel::Model {
 public:
  SmallNet(const keel::Options& options, const Context& context)
      : classes_(context.data.classes.count),
        dropout_(options.get_or("dropout", 0.1, keel::kFraction)) {
    const auto channels = options.get_or<std::int64_t>("channels", 16, {1, 1024});
    std::int64_t before = context.data.shapes.at("img").back();
    for (const std::int64_t after : {channels, 2 * channels, 4 * channels}) {
      body_->push_back(torch::nn::Conv2d(torch::nn::Conv2dOptions(before, after, 3).stride(2)));
      body_->push_back(torch::nn::BatchNorm2d(after));
      body_->push_back(torch::nn::ReLU());
      before = after;
    }
    register_module("body", body_);
    head_ = register_module("head", torch::nn::Linear(before, classes_));
  }

  std::int64_t class_count() const override { return classes_; }

  keel::Fields collate(std::span<const keel::Sample> samples) const override {
    return keel::stack_fields(samples);
  }

  keel::Fields loss(const keel::Fields& batch, const keel::ForwardContext& /*context*/) override {
    return {{"loss_class", at::cross_entropy_loss(logits(batch), batch.at("gt_label"))}};
  }

  // Under the name that the Accuracy metric reads.
  keel::Predictions predict(const keel::Fields& batch,
                            const keel::ForwardContext& /*context*/) override {
    return {{{"pred_score", logits(batch).softmax(1, at::kFloat)}}};
  }

 private:
  at::Tensor logits(const keel::Fields& batch) {
    const at::Tensor images = batch.at("img").permute({0, 3, 1, 2}) / 255;
    return head_(at::dropout(body_->forward(images).mean({2, 3}), dropout_, is_training()));
  }

  std::int64_t classes_;
  double dropout_;
  torch::nn::Sequential body_;
  torch::nn::Linear head_{nullptr};
};

class StopWhenGood final : public keel::Hook {
 public:
  StopWhenGood(const keel::Options& options, const Context& context)
      : metric_(options.get<std::string>("metric")), target_(options.get<double>("target")) {
    if (context.metrics && std::ranges::count(*context.metrics, metric_) == 0) {
      options.fail("metric", "is not among those that validation reports");
    }
  }

  void after_val_epoch(keel::Run& run, const keel::Scalars& metrics) override {
    if (metrics.at(metric_) < target_) return;
    run.log.info("{} has reached {}", metric_, target_);
    run.stop = true;
  }

 private:
  std::string metric_;
  double target_;
};

}  // namespace

KEEL_PLUGIN(registry) {
  registry.add<keel::Model, SmallNet>("SmallNet");
  registry.add<keel::Hook, StopWhenGood>("StopWhenGood");
}
